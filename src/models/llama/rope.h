#pragma once

#include <cstdint>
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

/// The frozen table for positions below `capacity`.
Rope make_rope(const Device& device, const Config& config, std::int64_t capacity);

}  // namespace anymetal::llm
