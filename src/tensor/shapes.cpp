#include "tensor/shapes.h"

#include <algorithm>

#include "support/fail.h"

namespace anymetal {

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", extent);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

namespace tensor {
namespace {

Shape with_rest_filled(const Tensor& x, Shape shape) {
  const Shape asked = shape;
  const auto negative = std::ranges::count_if(shape, [](std::int64_t extent) { return extent < 0; });
  if (negative > std::min<std::ptrdiff_t>(std::ranges::count(shape, -1), 1)) {
    fail<ArgumentError>("the shape {} cannot become {}: only one extent may be negative, and that is -1",
                        to_string(x.shape()), to_string(asked));
  }
  if (const auto rest = std::find(shape.begin(), shape.end(), -1); rest != shape.end()) {
    *rest = 1;
    const auto others = static_cast<std::int64_t>(bytes_of(shape, DType::UInt8));
    if (others > 0) *rest = x.size() / others;
  }
  if (bytes_of(shape, x.dtype()) == bytes_of(x.shape(), x.dtype())) return shape;
  fail<ArgumentError>("the shape {} has {} elements, so it cannot become {}", to_string(x.shape()), x.size(),
                      to_string(asked));
}

}  // namespace

std::size_t bytes_of(const Shape& shape, DType dtype) {
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail<ArgumentError>("the shape {} has a negative extent", to_string(shape));
    is_empty = is_empty || extent == 0;
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      fail<ArgumentError>("the shape {} has more bytes than 64 bits can count", to_string(shape));
    }
  }
  return is_empty ? 0 : static_cast<std::size_t>(bytes);
}

std::int64_t size_of_shape(const Shape& shape) {
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape) elements *= extent;
  return elements;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  auto extent = result.end() - std::ssize(b);
  for (const std::int64_t other : b) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) return std::nullopt;
    ++extent;
  }
  return result;
}

std::size_t axis_index(std::string_view op, std::int64_t axis, const Shape& shape) {
  const std::int64_t rank = std::ssize(shape);
  if (axis < -rank || axis >= rank) fail<ArgumentError>("{}: the shape {} has no axis {}", op, to_string(shape), axis);
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

std::vector<bool> chosen_axes(std::string_view op, const std::optional<Axes>& axes, const Shape& shape) {
  std::vector<bool> chosen(shape.size(), !axes);
  for (const std::int64_t axis : axes.value_or(Axes{})) {
    const std::size_t index = axis_index(op, axis, shape);
    if (chosen[index]) {
      fail<ArgumentError>("{}: the axes {} of the shape {} repeat one", op, to_string(*axes), to_string(shape));
    }
    chosen[index] = true;
  }
  return chosen;
}

std::optional<Tensor> reshaped_view(const Tensor& x, Shape shape) {
  shape = with_rest_filled(x, std::move(shape));
  Shape strides = row_major_strides(shape);
  // From the end, each new axis is cut out of a run of evenly spaced elements, which grows by old axes as needed.
  std::size_t old_axis = x.rank();
  std::int64_t run = 1;
  std::int64_t spacing = 1;
  for (std::size_t axis = x.is_contiguous() ? 0 : shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      if (x.shape()[--old_axis] == 1) continue;
      if (run == 1) spacing = x.strides()[old_axis];
      if (x.strides()[old_axis] != spacing * run) return std::nullopt;
      run *= x.shape()[old_axis];
    }
    strides[axis] = spacing;
    spacing *= shape[axis];
    run /= shape[axis];
  }
  return Tensor(x.storage(), std::move(shape), std::move(strides), x.offset(), x.dtype());
}

}  // namespace tensor
}  // namespace anymetal
