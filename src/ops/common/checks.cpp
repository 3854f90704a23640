#include "ops/common/checks.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "anymetal/views.h"
#include "runtime/device_state.h"
#include "support/fail.h"
#include "tensor/footprint.h"
#include "tensor/shapes.h"

namespace anymetal::ops {

void Checks::refuse(std::string_view rule) const {
  fail<ArgumentError>("{}: {}", op_, rule);
}

void Checks::on_device(const Device& device, std::string_view name) const {
  device_.state().require_same(device.state(), name);
}

void Checks::floating(const Tensor& tensor, std::string_view name) const {
  on_device(tensor.device(), name);
  if (is_floating(tensor.dtype())) return;
  refuse(fmt::format("'{}' must be float16, bfloat16 or float32, but it is {}", name, name_of(tensor.dtype())));
}

void Checks::integers(const Tensor& tensor, std::string_view name) const {
  on_device(tensor.device(), name);
  if (!is_floating(tensor.dtype()) && tensor.dtype() != DType::Bool) return;
  refuse(fmt::format("'{}' must hold integers, but it is {}", name, name_of(tensor.dtype())));
}

void Checks::typed(const Tensor& tensor, std::string_view name, DType dtype) const {
  on_device(tensor.device(), name);
  if (tensor.dtype() == dtype) return;
  refuse(fmt::format("'{}' must be {}, but it is {}", name, name_of(dtype), name_of(tensor.dtype())));
}

void Checks::dense(const Tensor& tensor, std::string_view name, DType dtype, const Shape& shape) const {
  typed(tensor, name, dtype);
  shaped(tensor, name, shape);
  if (tensor.is_contiguous()) return;
  refuse(fmt::format("'{}' must be contiguous, but its shape {} has strides {}", name, to_string(tensor.shape()),
                     to_string(tensor.strides())));
}

void Checks::writable(const Tensor& tensor, std::string_view name, const Shape& shape) const {
  on_device(tensor.device(), name);
  shaped(tensor, name, shape);
  if (!tensor::may_repeat_elements(tensor)) return;
  refuse(fmt::format("'{}' must not overlap itself, as a broadcast view does, but its shape {} has strides {}", name,
                     to_string(shape), to_string(tensor.strides())));
}

void Checks::shaped(const Tensor& tensor, std::string_view name, const Shape& shape) const {
  const auto matches = [](std::int64_t wanted, std::int64_t actual) { return wanted == -1 || wanted == actual; };
  if (std::equal(shape.begin(), shape.end(), tensor.shape().begin(), tensor.shape().end(), matches)) return;
  std::string wanted = to_string(shape);
  for (std::size_t at = 0; (at = wanted.find("-1", at)) != std::string::npos;) wanted.replace(at, 2, "any");
  refuse(fmt::format("'{}' must have the shape {}, but it has {}", name, wanted, to_string(tensor.shape())));
}

void Checks::least_rank(const Tensor& tensor, std::string_view name, std::size_t rank) const {
  if (tensor.rank() >= rank) return;
  refuse(fmt::format("'{}' needs at least {} {}, but its shape is {}", name, rank, rank == 1 ? "axis" : "axes",
                     to_string(tensor.shape())));
}

std::size_t Checks::axis(std::int64_t axis, const Tensor& tensor) const {
  return tensor::axis_index(op_, axis, tensor.shape());
}

void Checks::epsilon(float epsilon) const {
  if (!std::isfinite(epsilon) || epsilon < 0) {
    refuse(fmt::format("epsilon must be finite and not negative, but it is {}", epsilon));
  }
}

Shape Checks::broadcast(const Shape& a, const Shape& b) const {
  if (std::optional<Shape> both = tensor::broadcast_shapes(a, b)) return *std::move(both);
  refuse(fmt::format("the shapes {} and {} do not broadcast: {}", to_string(a), to_string(b), tensor::broadcast_rule));
}

Tensor Checks::broadcast_to(const Tensor& tensor, std::string_view name, const Shape& shape) const {
  on_device(tensor.device(), name);
  if (tensor::broadcast_shapes(tensor.shape(), shape) == shape) return anymetal::broadcast_to(tensor, shape);
  refuse(fmt::format("'{}' has the shape {}, which does not broadcast to {}: {}", name, to_string(tensor.shape()),
                     to_string(shape), tensor::broadcast_rule));
}

DType Checks::promote(DType a, DType b) const {
  if (b < a) std::swap(a, b);
  if (a == b || a == DType::Bool) return b;
  if (is_floating(b)) return size_of(a) == 1 ? b : DType::Float32;
  if (is_signed_integer(b) || !is_signed_integer(a)) return b;
  if (b != DType::UInt64) return static_cast<DType>(static_cast<int>(b) + 1);  // The signed type of twice the size.
  refuse(fmt::format("no type holds both {} and uint64; convert one with astype", name_of(a)));
}

DType Checks::promote(std::vector<DType> dtypes) const {
  // Floating types go first: with one, any integers have a common type.
  std::ranges::sort(dtypes, std::greater());
  DType common = DType::Bool;
  for (const DType dtype : dtypes) common = promote(common, dtype);
  return common;
}

std::uint32_t Checks::extent(std::int64_t size, std::string_view name) const {
  constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();
  if (size > largest) refuse(fmt::format("{} is {}, but at most {} is supported", name, size, largest));
  return static_cast<std::uint32_t>(size);
}

}  // namespace anymetal::ops
