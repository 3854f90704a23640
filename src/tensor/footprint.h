#pragma once

#include <cstddef>
#include <cstdint>

#include "anymetal/tensor.h"

// Which bytes a view touches. It counts its whole span, gaps included.
namespace anymetal::tensor {

/// How many elements lie from a view's lowest to its highest.
std::int64_t spanned_elements(const Tensor& tensor);

/// How many elements lie below the first one. Only negative strides make this more than 0.
std::int64_t origin_of(const Tensor& tensor);

/// The span's part of `whole`, which stands for all of the tensor's storage.
Buffer range_in(const Buffer& whole, const Tensor& tensor);

/// Tuned kernels may depend on an address modulo this, so traces keep it.
inline constexpr std::size_t vector_alignment = 16;
/// Of the lowest element's address, now or once its program runs.
std::size_t misalignment_of(const Tensor& tensor);
/// Whether the last axis is dense, and each row starts where `count` elements can be moved at once.
bool has_aligned_runs(const Tensor& tensor, std::int64_t count);

/// Bytes in one of the spaces that never overlap each other.
struct Footprint {
  const void* space;
  std::uint64_t begin;
  std::uint64_t end;

  bool overlaps(const Footprint& other) const {
    return space == other.space && begin < other.end && other.begin < end && begin < end && other.begin < other.end;
  }
};
Footprint footprint_of(const Tensor& tensor);
Footprint footprint_of(const Buffer& buffer);

inline bool overlap(const Tensor& a, const Tensor& b) {
  return footprint_of(a).overlaps(footprint_of(b));
}

/// Whether each index names the same element in both.
bool is_same_view(const Tensor& a, const Tensor& b);

/// Whether an element-wise kernel may write one and read or write the other.
inline bool is_same_or_apart(const Tensor& a, const Tensor& b) {
  return !overlap(a, b) || is_same_view(a, b);
}

/// Whether two indices might name one element.
bool may_repeat_elements(const Tensor& tensor);

}  // namespace anymetal::tensor
