#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "anymetal/llm/model.h"
#include "anymetal/program.h"
#include "models/llama/transformer.h"

namespace anymetal::llm {

/// The device's side of a context: the KV cache, batched prefill, and the decode step that is compiled once. The caller
/// has checked the tokens and the capacity.
///
/// A single token is not run when it is added, but stays pending until something needs its logits. So the last token
/// of a text costs no step, and that of a chat turn joins the next turn's batch.
class Sequence {
 public:
  /// With `greedy`, each pass ends by finding the likeliest token on the device.
  Sequence(Model model, std::int64_t capacity, DType cache_dtype, std::int64_t prefill_chunk, bool greedy);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;

  const Model& model() const { return model_; }
  std::int64_t length() const { return cached_ + (pending_ ? 1 : 0); }
  ProgramStatistics step_statistics() const { return step_.program_for().statistics(); }

  void append(std::span<const Token> tokens);
  /// Appends, and fills `logits` with a row for each token.
  void evaluate(std::span<const Token> tokens, std::span<float> logits);
  void reset();

  // These need a sequence that is not empty.

  /// Fills `logits` with the row that follows the last token.
  void read_logits(std::span<float> logits);
  /// The likeliest next token of a greedy sequence, where NaN counts as the largest logit.
  Token likeliest();
  /// Appends what `likeliest` has just returned, which the device already holds.
  void accept_likeliest(Token token) { pending_ = token; }

 private:
  void prefill(std::span<const Token> tokens, std::span<float> all_logits);
  void run_pending();
  std::vector<Tensor> decode() const;

  Model model_;
  std::int64_t prefill_chunk_;
  bool greedy_;
  AttentionState attention_;
  Tensor token_;     // The pending token, or else the likeliest one.
  Tensor position_;  // Equals `cached_`.
  Tensor one_;
  Tensor step_logits_;  // A fixed binding, so that a step rebinds nothing.
  CompiledFunction step_;

  std::int64_t cached_ = 0;
  std::optional<Token> pending_;
  std::optional<Tensor> logits_;  // Those that follow the last cached token.
};

}  // namespace anymetal::llm
