#include <fmt/core.h>

#include "anymetal/ops/array.h"
#include "anymetal/views.h"
#include "ops/common/index_space.h"
#include "ops/common/kernels.h"
#include "ops/common/result.h"
#include "tensor/footprint.h"
#include "tensor/node.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace {

/// The bits of what an index out of range gives: a value that stands out.
std::uint64_t missing_bits(DType dtype) {
  const std::uint64_t top_bit = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  if (dtype == DType::Bool) return 1;
  return is_floating(dtype) ? top_bit - 1 : is_signed_integer(dtype) ? top_bit : ~std::uint64_t{0};
}

/// `strides` moves through `x` on each axis of the result, and `indices` has the result's shape.
void emit_take(const Tensor& x, std::size_t axis, Shape strides, const Tensor& indices, const Tensor& out) {
  ops::IndexSpace space(out.shape());
  space.add({tensor::origin_of(x), std::move(strides)});
  space.add(indices);
  space.add(out);
  space.simplify(2);
  const Pipeline pipeline = ops::built_in(x.device(), "array/take.metal", "take",
                                          {{"bits_type", static_cast<int>(ops::unsigned_of_size(size_of(x.dtype())))},
                                           {"index_type", ops::type_code(indices)}});
  space.for_each_piece(ops::most_threads, [&](const ops::IndexSpace& piece) {
    tensor::emit_dispatch(pipeline,
                          {x, indices, out, Argument::bytes_of(piece.walk()), x.shape()[axis], x.strides()[axis],
                           missing_bits(x.dtype())},
                          {.threads = {piece.points()}});
  });
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis, const Out& out) {
  const ops::Checks checks("take", x.device());
  checks.integers(indices, "indices");
  const std::size_t taken = checks.axis(axis, x);
  const auto in_place_of_axis = [&](Shape list, const Shape& inserted) {
    const auto place = list.erase(list.begin() + static_cast<std::ptrdiff_t>(taken));
    list.insert(place, inserted.begin(), inserted.end());
    return list;
  };
  const Shape shape = in_place_of_axis(x.shape(), indices.shape());
  const ops::Result result(checks, out, shape, x.dtype(), {x, indices});
  if (!result.is_empty()) {
    const Tensor spread =
        indices.as_strided(shape, in_place_of_axis(Shape(x.rank()), indices.strides()), indices.offset());
    emit_take(x, taken, in_place_of_axis(x.strides(), Shape(indices.rank())), spread, result.target());
  }
  return result.finish();
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis, const Out& out) {
  const ops::Checks checks("take_along_axis", x.device());
  checks.integers(indices, "indices");
  const std::size_t taken = checks.axis(axis, x);
  Shape others = x.shape();
  others[taken] = 1;
  const std::optional<Shape> shape = tensor::broadcast_shapes(others, indices.shape());
  if (indices.rank() != x.rank() || !shape) {
    checks.refuse(fmt::format("the shapes {} and {} must have one rank, and broadcast except on axis {}",
                              to_string(x.shape()), to_string(indices.shape()), taken));
  }
  const ops::Result result(checks, out, *shape, x.dtype(), {x, indices});
  Shape strides = x.strides();
  for (std::size_t i = 0; i < x.rank(); ++i) strides[i] *= others[i] == 1 ? 0 : 1;
  if (!result.is_empty()) emit_take(x, taken, strides, broadcast_to(indices, *shape), result.target());
  return result.finish();
}

}  // namespace anymetal
