#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "ops/common/checks.h"

namespace anymetal::ops {

/// A validated softmax with elements. All three tensors have one shape.
struct SoftmaxProblem {
  Tensor x;
  std::optional<Tensor> mask;
  Tensor out;
  std::size_t axis;
  float scale;
  /// Row i of the axis before `axis` sees only this many elements, plus i.
  std::optional<std::int64_t> visible_to_first = {};
  float gain = 1;
};

void emit_softmax(const SoftmaxProblem& problem);
bool emit_cpu_softmax(const SoftmaxProblem& problem);

/// A power of two that keeps `scale` and a mask from overflowing the scores that are held times it.
float shrink_for(float scale);

/// Checks the scale and the mask, and broadcasts that.
std::optional<Tensor> checked_mask(const Checks& checks, const std::optional<Tensor>& mask, float scale,
                                   const Shape& shape);

}  // namespace anymetal::ops
