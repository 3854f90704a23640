#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "anymetal/tensor.h"

namespace anymetal::tensor {

/// Throws ArgumentError for a negative extent, or if a stride would not fit in 64 bits even with no elements.
std::size_t bytes_of(const Shape& shape, DType dtype);
/// Of a shape that has been checked.
std::int64_t size_of_shape(const Shape& shape);
Shape row_major_strides(const Shape& shape);

/// Nothing if the two do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);
inline constexpr std::string_view broadcast_rule = "from the last axis on, extents must be equal or 1";

/// Counts a negative axis from the end. Throws ArgumentError, naming `op`, for one that `shape` lacks.
std::size_t axis_index(std::string_view op, std::int64_t axis, const Shape& shape);
/// Which axes of `shape` are in the list, which must not repeat one; or all.
std::vector<bool> chosen_axes(std::string_view op, const std::optional<Axes>& axes, const Shape& shape);

/// Nothing if the strides allow no such view. Throws ArgumentError if the number of elements differs.
std::optional<Tensor> reshaped_view(const Tensor& x, Shape shape);

}  // namespace anymetal::tensor
