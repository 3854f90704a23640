#include "tensor/footprint.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/allocation.h"
#include "tensor/node.h"

namespace anymetal::tensor {
namespace {

std::size_t lowest_byte(const Tensor& tensor) {
  return static_cast<std::size_t>(tensor.offset() - origin_of(tensor)) * size_of(tensor.dtype());
}

std::size_t spanned_bytes(const Tensor& tensor) {
  return static_cast<std::size_t>(spanned_elements(tensor)) * size_of(tensor.dtype());
}

}  // namespace

std::int64_t spanned_elements(const Tensor& tensor) {
  if (tensor.size() == 0) return 0;
  std::int64_t span = 1;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    span += std::abs((tensor.shape()[axis] - 1) * tensor.strides()[axis]);
  }
  return span;
}

std::int64_t origin_of(const Tensor& tensor) {
  std::int64_t origin = 0;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] == 0) return 0;
    if (tensor.strides()[axis] < 0) origin -= (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  }
  return origin;
}

Buffer range_in(const Buffer& whole, const Tensor& tensor) {
  return whole.range(lowest_byte(tensor), spanned_bytes(tensor));
}

std::size_t misalignment_of(const Tensor& tensor) {
  const std::optional<Buffer>& buffer = tensor.storage()->buffer;
  return ((buffer ? buffer->offset() : 0) + lowest_byte(tensor)) % vector_alignment;
}

Footprint footprint_of(const Buffer& buffer) {
  // Imports may overlap other allocations, which only addresses show.
  const std::uint64_t address = buffer.allocation()->address();
  const std::uint64_t begin = address + buffer.offset();
  return {address != 0 ? nullptr : buffer.allocation().get(), begin, begin + buffer.size()};
}

bool has_aligned_runs(const Tensor& tensor, std::int64_t count) {
  for (std::size_t axis = 0; axis + 1 < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] > 1 && tensor.strides()[axis] % count != 0) return false;
  }
  return tensor.strides().back() == 1 && misalignment_of(tensor) % (count * size_of(tensor.dtype())) == 0;
}

Footprint footprint_of(const Tensor& tensor) {
  const Storage& storage = *tensor.storage();
  const Footprint whole = storage.buffer ? footprint_of(*storage.buffer) : Footprint{&storage, 0, storage.size};
  const std::uint64_t begin = whole.begin + lowest_byte(tensor);
  return {whole.space, begin, begin + spanned_bytes(tensor)};
}

bool is_same_view(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  for (std::size_t axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  const Footprint first = footprint_of(a);
  const Footprint second = footprint_of(b);
  return first.space == second.space && first.begin == second.begin;
}

bool may_repeat_elements(const Tensor& tensor) {
  if (tensor.is_contiguous()) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape()[axis] > 1) axes.emplace_back(std::abs(tensor.strides()[axis]), tensor.shape()[axis]);
  }
  std::sort(axes.begin(), axes.end());
  std::int64_t span = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride < span) return true;
    span += (extent - 1) * stride;
  }
  return false;
}

}  // namespace anymetal::tensor
