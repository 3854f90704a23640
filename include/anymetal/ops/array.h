#pragma once

#include <cstdint>
#include <vector>

#include "anymetal/ops/input.h"

// Ops that move elements. They take every type.
namespace anymetal {

/// A new contiguous tensor with the elements of `x`.
Tensor copy(const Tensor& x);
/// Writes `source`, broadcast, to `target`, and returns that. A tensor is converted as by `astype`.
Tensor assign(const Tensor& target, const Input& source);
/// `x` itself if it is contiguous, and else a copy.
Tensor contiguous(const Tensor& x);
/// A view where the strides allow one, and else a copy. One extent may be -1.
Tensor reshape(const Tensor& x, const Shape& shape);

/// A copy in another type. Integers wrap. A floating value becomes an integer by rounding towards zero; one that is out
/// of range gives the nearest limit, and NaN gives 0.
Tensor astype(const Tensor& x, DType dtype, const Out& out = {});

Tensor full(const Device& device, const Shape& shape, const Input& value, DType dtype);

/// The types promote.
Tensor concatenate(const std::vector<Tensor>& tensors, std::int64_t axis = 0, const Out& out = {});
/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis = 0, const Out& out = {});

struct Padding {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

enum class PadMode : std::uint8_t {
  Constant,
  Edge,     ///< Repeats the first and last elements.
  Reflect,  ///< Mirrors around them. Each width is less than the extent.
};

struct PadOptions {
  PadMode mode = PadMode::Constant;
  Input value = 0;
};

/// `widths` has an element for each axis, or one for all.
Tensor pad(const Tensor& x, const std::vector<Padding>& widths, const PadOptions& options = {}, const Out& out = {});

// Indices have any integer type, and negative ones count from the end. They live on the device and cannot be checked at
// the call, so one that is out of range reads nothing and gives NaN, the lowest signed or highest unsigned integer, or
// true.

/// The axes of `indices` take the place of `axis`.
Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis, const Out& out = {});
/// `indices` has the rank of `x`, and the two broadcast on the other axes.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis, const Out& out = {});

/// `result[..., i, k] = x[..., i, offset + k - i]` for k below `columns`, or 0 outside `x`. It turns scores by relative
/// position into scores by absolute position.
Tensor diag_gather(const Tensor& x, std::int64_t offset, std::int64_t columns, const Out& out = {});

enum class Resampling : std::uint8_t {
  Nearest,               ///< Element i comes from floor(i * extent / size).
  Linear,                ///< Elements are the centres of equal cells. For floating types.
  LinearAlignedCorners,  ///< The first and last elements keep their places. For floating types.
};

/// Gives `axis` the extent `size`, as PyTorch's `interpolate` does.
Tensor resize(const Tensor& x, std::int64_t size, std::int64_t axis, Resampling mode, const Out& out = {});

}  // namespace anymetal
