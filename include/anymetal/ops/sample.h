#pragma once

#include <cstdint>
#include <span>

#include "anymetal/ops/input.h"

namespace anymetal {

/// Applied in this order.
struct SampleOptions {
  /// Divides the logits. Zero always takes the likeliest index.
  double temperature = 1;
  /// Keeps this many of the likeliest. Zero keeps all.
  std::int64_t top_k = 0;
  /// Keeps the fewest likeliest whose probabilities reach this sum.
  double top_p = 1;

  /// Throws ArgumentError for an option outside its range.
  void validate() const;
};

/// Draws an index from the softmax of each row of `logits`, which are floating and have from 1 to 2^24 columns.
///
/// `uniform` has a float32 in [0, 1) for each row, and the int32 result has its shape. Going from the likeliest index
/// down, and from the first of equals on, the result is the one at which the kept probabilities add up to more than it.
/// It is -1 where a row has NaN, plus infinity or no finite logit, or where `uniform` is out of range.
Tensor sample(const Tensor& logits, const Tensor& uniform, const SampleOptions& options = {}, const Out& out = {});

/// The same for one row in host memory.
std::int32_t sample_on_host(std::span<const float> logits, float uniform, const SampleOptions& options = {});

}  // namespace anymetal
