#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "anymetal/llm/config.h"

namespace anymetal::llm {

/// Radians per position for each pair of a head. `slowdown` is the factor of linear scaling.
std::vector<double> rope_frequencies(std::int64_t head_size, double base, double slowdown = 1);

/// Llama 3.1's scaling, which slows the pairs that turned few times in the original context and keeps the fast ones.
struct Llama3Scaling {
  double factor;
  double low_turns;   // A pair that turned fewer times is slowed by the whole factor.
  double high_turns;  // One that turned more often is kept. Greater than `low_turns`.
  double original_context_length;

  void apply(std::span<double> frequencies) const;
};

/// YaRN does likewise, but blends by a pair's index, and makes the scores sharper.
struct YarnScaling {
  double factor;
  double original_context_length;
  double low_turns = 1;
  double high_turns = 32;
  std::optional<double> gain = {};  // By default it follows from the factor.

  /// Sets the frequencies and the gain, and lengthens the context.
  void apply(double base, Config& config) const;
};

/// The frozen table for positions below `capacity`.
Rope make_rope(const Device& device, const Config& config, std::int64_t capacity);

}  // namespace anymetal::llm
