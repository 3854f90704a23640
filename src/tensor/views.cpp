#include "anymetal/views.h"

#include <numeric>

#include "support/fail.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace {

Tensor with_axes(const Tensor& x, const std::vector<std::size_t>& axes) {
  Shape shape;
  Shape strides;
  for (const std::size_t axis : axes) {
    shape.push_back(x.shape()[axis]);
    strides.push_back(x.strides()[axis]);
  }
  return x.as_strided(std::move(shape), std::move(strides), x.offset());
}

}  // namespace

Tensor transpose(const Tensor& x, const std::optional<Axes>& axes) {
  if (axes && axes->size() != x.rank()) {
    fail<ArgumentError>("transpose: the axes {} must name each axis of the shape {} once", to_string(*axes),
                        to_string(x.shape()));
  }
  tensor::chosen_axes("transpose", axes, x.shape());
  std::vector<std::size_t> order(x.rank());
  for (std::size_t i = 0; i < x.rank(); ++i) {
    order[i] = axes ? tensor::axis_index("transpose", (*axes)[i], x.shape()) : x.rank() - 1 - i;
  }
  return with_axes(x, order);
}

Tensor swapaxes(const Tensor& x, std::int64_t first, std::int64_t second) {
  std::vector<std::size_t> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  const std::size_t one = tensor::axis_index("swapaxes", first, x.shape());
  const std::size_t other = tensor::axis_index("swapaxes", second, x.shape());
  std::swap(order[one], order[other]);
  return with_axes(x, order);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (tensor::broadcast_shapes(x.shape(), shape) != shape) {
    fail<ArgumentError>("the shape {} does not broadcast to {}: {}", to_string(x.shape()), to_string(shape),
                        tensor::broadcast_rule);
  }
  Shape strides(shape.size());
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] != 1) strides[shape.size() - x.rank() + axis] = x.strides()[axis];
  }
  return x.as_strided(shape, std::move(strides), x.offset());
}

Tensor flip(const Tensor& x, const std::optional<Axes>& axes) {
  const std::vector<bool> chosen = tensor::chosen_axes("flip", axes, x.shape());
  Shape strides = x.strides();
  std::int64_t offset = x.offset();
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!chosen[axis] || x.shape()[axis] < 2) continue;
    offset += (x.shape()[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return x.as_strided(x.shape(), std::move(strides), offset);
}

Tensor squeeze(const Tensor& x, const std::optional<Axes>& axes) {
  const std::vector<bool> chosen = tensor::chosen_axes("squeeze", axes, x.shape());
  std::vector<std::size_t> kept;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (chosen[axis] && x.shape()[axis] == 1) continue;
    if (chosen[axis] && axes) {
      fail<ArgumentError>("squeeze: axis {} of the shape {} must have one element", axis, to_string(x.shape()));
    }
    kept.push_back(axis);
  }
  return with_axes(x, kept);
}

Tensor expand_dims(const Tensor& x, std::int64_t axis) {
  const auto rank = static_cast<std::int64_t>(x.rank());
  if (axis < -rank - 1 || axis > rank) {
    fail<ArgumentError>("a new axis of the shape {} can be from {} to {}, not {}", to_string(x.shape()), -rank - 1,
                        rank, axis);
  }
  Shape shape = x.shape();
  shape.insert(shape.begin() + (axis < 0 ? axis + rank + 1 : axis), 1);
  return x.reshape(shape);
}

}  // namespace anymetal
