#include <cstring>

#include "anymetal/tensor.h"
#include "support/fail.h"
#include "tensor/footprint.h"
#include "tensor/node.h"

namespace anymetal {
namespace {

/// Copies the elements of `view` from `axis` on, which start at `source`, to `target`, and returns its new end.
std::byte* gather(const Tensor& view, std::size_t axis, const std::byte* source, std::byte* target) {
  const auto element = static_cast<std::int64_t>(size_of(view.dtype()));
  const bool is_dense_row = axis + 1 == view.rank() && view.strides()[axis] == 1;
  if (axis == view.rank() || is_dense_row) {
    const std::size_t bytes = is_dense_row ? view.shape()[axis] * element : element;
    std::memcpy(target, source, bytes);
    return target + bytes;
  }
  for (std::int64_t index = 0; index < view.shape()[axis]; ++index) {
    target = gather(view, axis + 1, source + index * view.strides()[axis] * element, target);
  }
  return target;
}

void require_host_size(const Tensor& tensor, std::size_t host_bytes) {
  const std::size_t bytes = tensor.size() * size_of(tensor.dtype());
  if (bytes == host_bytes) return;
  fail<ArgumentError>("a {} tensor of shape {} has {} bytes, but the host data has {}", name_of(tensor.dtype()),
                      to_string(tensor.shape()), bytes, host_bytes);
}

}  // namespace

Tensor Tensor::from_bytes(const Device& device, std::span<const std::byte> bytes, Shape shape, DType dtype) {
  Tensor result(device.upload_bytes(bytes), std::move(shape), dtype);
  if (tensor::Trace* trace = tensor::Trace::current()) trace->note_upload(result.storage());
  return result;
}

void Tensor::read(std::span<std::byte> host) const {
  require_host_size(*this, host.size());
  const Buffer memory = buffer();
  if (is_contiguous()) return device().stream().download_bytes(memory, host);
  std::vector<std::byte> spanned(memory.size());
  device().stream().download_bytes(memory, spanned);
  gather(*this, 0, spanned.data() + tensor::origin_of(*this) * size_of(dtype_), host.data());
}

void Tensor::write(std::span<const std::byte> host) const {
  require_host_size(*this, host.size());
  if (!is_contiguous()) {
    fail<ArgumentError>("only a contiguous tensor can be written from the host, but shape {} has strides {}",
                        to_string(shape_), to_string(strides_));
  }
  device().stream().upload_bytes(host, buffer());
}

}  // namespace anymetal
