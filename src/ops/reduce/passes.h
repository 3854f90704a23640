#pragma once

#include <optional>

#include "anymetal/tensor.h"

namespace anymetal::ops {

#include "ops/reduce/arguments.h"

/// Folds the last axes of `x`, which has elements, into `out`, whose shape is that of the others.
struct Reduction {
  Tensor x;
  /// With the shape and type of `x`. A sum is then of the products.
  std::optional<Tensor> factors;
  Tensor out;
  Folding folding;
  double divisor = 1;
};

void emit_reduction(const Reduction& reduction);

/// A pass over parts takes its share of a mean's division, so that partial results stay in range. It is a power of two,
/// and so exact.
double share_of_divisor(const Reduction& reduction, std::int64_t part_length);

/// The index of the minimum or maximum along the one axis that `x` has more than `out`.
void emit_find_extreme(const Reduction& reduction);
bool emit_cpu_argmax(const Reduction& reduction);

}  // namespace anymetal::ops
