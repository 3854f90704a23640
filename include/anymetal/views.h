#pragma once

#include <cstdint>
#include <optional>

#include "anymetal/tensor.h"

// Views copy nothing, and run nothing on the device. A negative axis counts from the end.
namespace anymetal {

/// Axis i of the result is `axes[i]` of `x`. With none, the axes are reversed.
Tensor transpose(const Tensor& x, const std::optional<Axes>& axes = {});
Tensor swapaxes(const Tensor& x, std::int64_t first, std::int64_t second);

/// The result repeats elements, so no op takes it as `out`.
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Reverses the order along `axes`, or along all.
Tensor flip(const Tensor& x, const std::optional<Axes>& axes = {});

/// Drops `axes`, which have one element; or all such axes.
Tensor squeeze(const Tensor& x, const std::optional<Axes>& axes = {});
/// Adds an axis of one element, which is `axis` of the result.
Tensor expand_dims(const Tensor& x, std::int64_t axis);

}  // namespace anymetal
