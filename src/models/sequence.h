#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "anymetal/llm/model.h"
#include "anymetal/llm/sampler.h"
#include "anymetal/program.h"
#include "models/llama/transformer.h"

namespace anymetal::llm {

/// The device's side of a context: the KV cache, batched prefill, and the decode step that is compiled once. The caller
/// has checked the tokens and the capacity. Every pass ends by choosing the next token on the device, so reading that
/// token throws if any of the pass failed.
///
/// A single token is not run when it is added, but stays pending until something needs its logits. So the last token
/// of a text costs no step, and that of a chat turn joins the next turn's batch. A sequence that runs ahead instead
/// queues a chosen token's step before it reads that token, so that the device never waits for the host.
class Sequence {
 public:
  struct Options {
    std::int64_t capacity;
    DType cache_dtype;
    std::int64_t prefill_chunk;
    bool run_ahead;
  };

  Sequence(Model model, const Options& options, const Sampler& sampler);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;

  const Model& model() const { return model_; }
  std::int64_t length() const { return cached_ + (pending_ ? 1 : 0); }
  ProgramStatistics step_statistics() const { return slots_.front().step.program_for().statistics(); }

  void append(std::span<const Token> tokens);
  /// Appends, and fills `logits` with a row for each token.
  void evaluate(std::span<const Token> tokens, std::span<float> logits);
  void reset();

  // These need a sequence that is not empty.

  /// Fills `logits` with the row that follows the last token.
  void read_logits(std::span<float> logits);
  /// Appends the chosen token and returns it, unless `check` throws for it; `check` may read the logits.
  Token next(const std::function<void(Token)>& check);
  /// What is chosen where all logits are NaN.
  Token token_for_nan() const { return sampler_.is_greedy() ? 0 : -1; }

 private:
  /// What a pass leaves for the next step. A step that runs ahead writes one slot while the host reads the other.
  struct Slot {
    Tensor logits;
    Tensor uniform;
    Tensor token;           // The pending token, or else the chosen one.
    CompiledFunction step;  // Runs that token into the slot after. Its bindings are fixed, so it rebinds nothing.
  };

  std::size_t slot_after(std::size_t slot) const { return (slot + 1) % slots_.size(); }
  void prefill(std::span<const Token> tokens, std::span<float> all_logits);
  void require_whole() const;
  void require_last_pass() const;
  void run_pending();
  void queue_step(std::size_t tokens_ahead);
  void count_step();
  void decode(const Slot& from, const Slot& to) const;
  void set_uniform(const Slot& slot, std::size_t tokens_ahead) const;
  void choose(const Tensor& logits, const Slot& slot) const;

  Model model_;
  Options options_;
  Sampler sampler_;
  AttentionState attention_;
  Tensor position_;  // Equals `cached_`, unless the sequence is empty.
  Tensor one_;
  std::vector<Slot> slots_;

  std::size_t current_ = 0;
  std::int64_t cached_ = 0;
  std::optional<Token> pending_;
  bool is_decoding_ = false;  // Whether the last pass was a step.
  bool is_torn_ = false;      // Whether an exception came between writes that belong together.
};

}  // namespace anymetal::llm
