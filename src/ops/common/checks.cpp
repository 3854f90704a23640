#include "ops/common/checks.h"

#include <algorithm>
#include <limits>

#include "runtime/device_state.h"
#include "support/fail.h"
#include "tensor/node.h"

namespace anymetal::ops {
namespace {

struct Span {
  const void* memory;
  std::size_t begin;
  std::size_t end;
};

Span span_of(const Tensor& tensor) {
  const std::optional<Buffer>& buffer = tensor.storage()->buffer;
  const std::size_t element = size_of(tensor.dtype());
  const std::size_t begin = (buffer ? buffer->offset() : 0) + tensor.offset() * element;
  return {buffer ? static_cast<const void*>(buffer->allocation().get()) : tensor.storage().get(), begin,
          begin + tensor::spanned_elements(tensor) * element};
}

}  // namespace

void Checks::refuse(std::string_view rule) const {
  fail<ArgumentError>("{}: {}", op_, rule);
}

void Checks::on_device(const Device& device, std::string_view name) const {
  device_.state().require_same(device.state(), name);
}

void Checks::typed(const Tensor& tensor, std::string_view name, DType dtype) const {
  on_device(tensor.device(), name);
  if (tensor.dtype() == dtype) return;
  refuse(fmt::format("'{}' must be {}, but it is {}", name, name_of(dtype), name_of(tensor.dtype())));
}

void Checks::dense(const Tensor& tensor, std::string_view name, DType dtype) const {
  typed(tensor, name, dtype);
  if (tensor.is_contiguous()) return;
  refuse(fmt::format("'{}' must be contiguous, but its shape {} has strides {}", name, to_string(tensor.shape()),
                     to_string(tensor.strides())));
}

void Checks::dense(const Tensor& tensor, std::string_view name, DType dtype, const Shape& shape) const {
  dense(tensor, name, dtype);
  shaped(tensor, name, shape);
}

void Checks::shaped(const Tensor& tensor, std::string_view name, const Shape& shape) const {
  const auto matches = [](std::int64_t wanted, std::int64_t actual) { return wanted == -1 || wanted == actual; };
  if (std::equal(shape.begin(), shape.end(), tensor.shape().begin(), tensor.shape().end(), matches)) return;
  std::string wanted = to_string(shape);
  for (std::size_t at = 0; (at = wanted.find("-1", at)) != std::string::npos;) wanted.replace(at, 2, "any");
  refuse(fmt::format("'{}' must have the shape {}, but it has {}", name, wanted, to_string(tensor.shape())));
}

Tensor Checks::output(const std::optional<Tensor>& out, const Shape& shape, DType dtype) const {
  if (!out) return Tensor::empty(device_, shape, dtype);
  dense(*out, "out", dtype, shape);
  return *out;
}

std::uint32_t Checks::extent(std::int64_t size, std::string_view name) const {
  constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();
  if (size > largest) refuse(fmt::format("{} is {}, but at most {} is supported", name, size, largest));
  return static_cast<std::uint32_t>(size);
}

Overlap overlap_of(const Tensor& a, const Tensor& b) {
  const Span first = span_of(a);
  const Span second = span_of(b);
  if (first.memory != second.memory || first.end <= second.begin || second.end <= first.begin) return Overlap::None;
  return first.begin == second.begin && first.end == second.end ? Overlap::Same : Overlap::Partial;
}

}  // namespace anymetal::ops
