#include <fmt/core.h>

#include "anymetal/ops/array.h"
#include "anymetal/views.h"
#include "ops/common/result.h"
#include "ops/elementwise/formulas.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace {

Tensor assign_as(const ops::Checks& checks, const Tensor& target, const Input& source) {
  checks.writable(target, "target", target.shape());
  if (source.tensor() != nullptr) checks.broadcast_to(*source.tensor(), "source", target.shape());
  tensor::Formula formula(target.shape());
  const tensor::Formula::Id value = ops::value_of(checks, formula, source, target.dtype());
  ops::emit_formula_to(target, std::move(formula), value);
  return target;
}

void require_joinable(const ops::Checks& checks, const Tensor& first, const Tensor& other, std::size_t axis) {
  checks.on_device(other.device(), "tensor");
  Shape shape = other.shape();
  if (other.rank() == first.rank()) shape[axis] = first.shape()[axis];
  if (shape == first.shape()) return;
  checks.refuse(fmt::format("the shapes {} and {} must be equal except on axis {}", to_string(first.shape()),
                            to_string(other.shape()), axis));
}

}  // namespace

Tensor assign(const Tensor& target, const Input& source) {
  return assign_as({"assign", target.device()}, target, source);
}

Tensor copy(const Tensor& x) {
  return astype(x, x.dtype());
}

Tensor contiguous(const Tensor& x) {
  return x.is_contiguous() ? x : copy(x);
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  std::optional<Tensor> view = tensor::reshaped_view(x, shape);
  return view ? *std::move(view) : copy(x).reshape(shape);
}

Tensor astype(const Tensor& x, DType dtype, const Out& out) {
  const ops::Checks checks("astype", x.device());
  if (!out) return assign_as(checks, Tensor::empty(x.device(), x.shape(), dtype), x);
  checks.typed(*out, "out", dtype);
  checks.writable(*out, "out", x.shape());
  return assign_as(checks, *out, x);
}

Tensor full(const Device& device, const Shape& shape, const Input& value, DType dtype) {
  return assign_as({"full", device}, Tensor::empty(device, shape, dtype), value);
}

Tensor concatenate(const std::vector<Tensor>& tensors, std::int64_t axis, const Out& out) {
  if (tensors.empty()) throw ArgumentError("concatenate: it needs at least one tensor");
  const ops::Checks checks("concatenate", tensors[0].device());
  const std::size_t joined = checks.axis(axis, tensors[0]);
  Shape shape = tensors[0].shape();
  shape[joined] = 0;
  std::vector<DType> dtypes;
  for (const Tensor& part : tensors) {
    require_joinable(checks, tensors[0], part, joined);
    dtypes.push_back(part.dtype());
    if (__builtin_add_overflow(shape[joined], part.shape()[joined], &shape[joined])) {
      checks.refuse("the joined axis has more elements than 64 bits can count");
    }
  }

  const ops::Result result(checks, out, shape, checks.promote(dtypes), {tensors.begin(), tensors.end()});
  std::int64_t begin = 0;
  for (const Tensor& part : tensors) {
    assign_as(checks, result.target().slice(joined, begin, begin + part.shape()[joined]), part);
    begin += part.shape()[joined];
  }
  return result.finish();
}

Tensor stack(const std::vector<Tensor>& tensors, std::int64_t axis, const Out& out) {
  if (tensors.empty()) throw ArgumentError("stack: it needs at least one tensor");
  std::vector<Tensor> expanded;
  expanded.reserve(tensors.size());
  for (const Tensor& part : tensors) {
    if (part.shape() != tensors[0].shape()) {
      ops::Checks("stack", part.device())
          .refuse(fmt::format("the shapes {} and {} must be equal", to_string(tensors[0].shape()),
                              to_string(part.shape())));
    }
    expanded.push_back(expand_dims(part, axis));
  }
  return concatenate(expanded, axis, out);
}

}  // namespace anymetal
