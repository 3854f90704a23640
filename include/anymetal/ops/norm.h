#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/ops/input.h"

// These take floating types, in any mix, and compute in float32. The result has the shape and type of `x`.
namespace anymetal {

struct SoftmaxOptions {
  std::int64_t axis = -1;
  float scale = 1;
  /// It broadcasts to `x`. A floating mask is added after the scale, and a bool one keeps the elements where it is
  /// true.
  std::optional<Tensor> mask = {};
};

/// A row in which everything is masked, or is minus infinity, gives zeros.
Tensor softmax(const Tensor& x, const SoftmaxOptions& options = {}, const Out& out = {});

/// `x / sqrt(mean(x * x) + epsilon) * weight` along the last axis, which `weight` matches.
Tensor rms_norm(const Tensor& x, const std::optional<Tensor>& weight, float epsilon, const Out& out = {});

/// `(x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias` along the last axis.
Tensor layer_norm(const Tensor& x, const std::optional<Tensor>& weight, const std::optional<Tensor>& bias,
                  float epsilon, const Out& out = {});

}  // namespace anymetal
