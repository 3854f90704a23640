#pragma once

#include <optional>

#include "anymetal/ops/input.h"
#include "anymetal/weights.h"

namespace anymetal {

/// NumPy's `a @ b`: leading axes broadcast, and a tensor of one axis is a row of `a` or a column of `b`. The types
/// promote. Floating sums are float32, and integers wrap.
Tensor matmul(const Tensor& a, const Tensor& b, const Out& out = {});

struct RmsNorm {
  Tensor weight;
  float epsilon;
};

/// Work that rides inside `linear`, so that a transformer layer needs few kernels.
struct LinearOptions {
  /// Applied to `x` first. Unlike `rms_norm`, it gives NaN for a row whose squares overflow float32.
  std::optional<RmsNorm> norm = {};
  /// The product is multiplied by `silu(x @ gate.T)`. It has the shape of the weights.
  std::optional<WeightMatrix> gate = {};
  /// Added last. It has the shape of the result.
  std::optional<Tensor> residual = {};
};

/// `x @ weights.T`, from [..., columns] to [..., rows], in the floating type of `x`. With quantised weights, tuned
/// versions round `x` to 8 bits in blocks of 32, as llama.cpp does.
Tensor linear(const Tensor& x, const WeightMatrix& weights, const LinearOptions& options = {}, const Out& out = {});

/// The rows of `table` that the integers `ids` name, as float32 [..., columns]. An id outside the table, a negative one
/// too, gives a row of NaN.
Tensor embedding(const WeightMatrix& table, const Tensor& ids, const Out& out = {});

}  // namespace anymetal
