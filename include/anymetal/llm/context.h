#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "anymetal/dtype.h"
#include "anymetal/llm/model.h"
#include "anymetal/llm/sampler.h"
#include "anymetal/program.h"

namespace anymetal::llm {

struct ContextOptions {
  /// The most tokens that the context holds, generated ones included. It cannot exceed the model's context length,
  /// and by default is that or 4096, whichever is less.
  std::optional<std::int64_t> capacity = {};
  /// Float16 or Float32. By default Float16 for a quantised model, and else Float32.
  std::optional<DType> cache_dtype = {};
  /// The most tokens that go through the model at once, which bounds the memory for activations.
  std::int64_t prefill_chunk = 512;
  SamplingOptions sampling = {};
  /// Whether `next` queues the following step before it returns, which keeps a GPU busy, and wastes one step at the
  /// end of a text. By default it does on every device but the CPU.
  std::optional<bool> run_ahead = {};
};

/// One sequence of tokens over a model, with its own KV cache and sampler. It keeps the model alive.
///
/// Contexts run side by side. Any thread may use one, and its calls take turns; copies name the same context. A call
/// that throws ArgumentError changes nothing. Logits that are NaN or infinite are an Error. Once the device has failed
/// one of its passes, every call throws until `reset`.
class Context {
 public:
  explicit Context(const Model& model, const ContextOptions& options = {});

  const Model& model() const;
  std::int64_t capacity() const;
  DType cache_dtype() const;
  /// The tokens appended and generated so far.
  std::int64_t length() const;
  /// Of the compiled program that decodes one token.
  ProgramStatistics step_statistics() const;

  /// Adds tokens to the sequence. It waits for earlier tokens, but not for the device to run these.
  void append(std::span<const Token> tokens) const;

  /// Adds tokens, and returns the logits that follow each of them, as [tokens, vocabulary].
  std::vector<float> evaluate(std::span<const Token> tokens) const;

  /// The logits that follow the last token.
  std::vector<float> logits() const;

  /// Samples the next token, adds it to the sequence and returns it.
  Token next() const;

  /// Empties the sequence. The memory and the traced decode step are kept, and the sampler's random numbers go on.
  void reset() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace anymetal::llm
