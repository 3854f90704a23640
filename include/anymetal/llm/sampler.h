#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <span>

#include "anymetal/llm/config.h"
#include "anymetal/ops/sample.h"

namespace anymetal::llm {

/// Applied in this order, as transformers does.
struct SamplingOptions {
  /// Divides the logits. Zero always takes the likeliest token, and the first of equals.
  double temperature = 0;
  /// Keeps this many of the likeliest tokens. Zero keeps all.
  std::int64_t top_k = 0;
  /// Keeps the fewest likeliest tokens whose probabilities reach this sum.
  double top_p = 1;
  /// The same seed and logits give the same tokens on one device. With none, the system supplies one.
  std::optional<std::uint64_t> seed = {};
};

/// Chooses tokens from logits: on the host, or by giving the `sample` op its arguments. One thread may use it at a
/// time.
class Sampler {
 public:
  /// Throws ArgumentError for an option outside its range.
  explicit Sampler(const SamplingOptions& options);

  bool is_greedy() const { return options_.temperature == 0 || options_.top_k == 1; }

  /// A logit of -infinity rules its token out. Throws ArgumentError for NaN, +infinity, or if no token is left.
  Token sample(std::span<const float> logits);

  const SampleOptions& options() const { return options_; }
  /// The random numbers, in [0, 1), for the next token and for the one after it.
  const std::array<float, 2>& uniforms() const { return uniforms_; }
  /// Uses up the first of those, as `sample` does.
  void advance();

 private:
  SampleOptions options_;
  std::mt19937_64 random_;
  std::array<float, 2> uniforms_{};
};

}  // namespace anymetal::llm
