#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/dtype.h"

namespace anymetal {

namespace tensor {
struct Storage;
}

using Shape = std::vector<std::int64_t>;
using Axes = std::vector<std::int64_t>;

/// As NumPy prints it: "(2, 3)".
std::string to_string(const Shape& shape);

/// A typed, strided view of device memory. Copies and views share the memory, and any thread may use them.
///
/// A tensor made while a program is being traced has no memory, and only that trace can use it.
class Tensor {
 public:
  /// The contents are unspecified.
  static Tensor empty(const Device& device, Shape shape, DType dtype);
  static Tensor zeros(const Device& device, Shape shape, DType dtype);

  /// Copies row-major elements from the host.
  static Tensor from_bytes(const Device& device, std::span<const std::byte> bytes, Shape shape, DType dtype);
  template <class Container>
  static Tensor from_host(const Device& device, const Container& host, Shape shape) {
    const std::span elements(host);
    using T = typename decltype(elements)::value_type;
    return from_bytes(device, std::as_bytes(elements), std::move(shape), dtype_of<T>());
  }

  /// Views all of `buffer` as row-major elements, with no copy.
  Tensor(const Buffer& buffer, Shape shape, DType dtype);

  Device device() const;
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// In elements. They may be zero or negative.
  const Shape& strides() const { return strides_; }
  /// Where the first element is in the memory that this views, in elements.
  std::int64_t offset() const { return offset_; }
  std::size_t rank() const { return shape_.size(); }
  std::int64_t size() const;
  bool is_contiguous() const;

  /// A view of every `step`-th index of [begin, end) on one axis. views.h has more views.
  Tensor slice(std::size_t axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1) const;
  /// A view, or an ArgumentError if the strides allow none. One extent may be -1, which stands for the rest.
  Tensor reshape(const Shape& shape) const;
  /// Any view that stays inside the memory that this views.
  Tensor as_strided(Shape shape, Shape strides, std::int64_t offset) const;

  /// The bytes from the lowest element to the highest.
  Buffer buffer() const;

  /// Waits, then copies the elements to the host in row-major order.
  void read(std::span<std::byte> host) const;
  template <Element T>
  std::vector<T> to_vector() const {
    require_dtype(dtype_of<T>());
    std::vector<T> elements(static_cast<std::size_t>(size()));
    read(std::as_writable_bytes(std::span(elements)));
    return elements;
  }

  /// Overwrites a contiguous tensor with row-major elements from the host.
  void write(std::span<const std::byte> host) const;

  Tensor(std::shared_ptr<tensor::Storage> storage, Shape shape, Shape strides, std::int64_t offset, DType dtype)
      : storage_(std::move(storage)),
        offset_(offset),
        shape_(std::move(shape)),
        strides_(std::move(strides)),
        dtype_(dtype) {}
  const std::shared_ptr<tensor::Storage>& storage() const { return storage_; }

 private:
  void require_dtype(DType dtype) const;

  std::shared_ptr<tensor::Storage> storage_;
  std::int64_t offset_ = 0;
  Shape shape_;
  Shape strides_;
  DType dtype_;
};

}  // namespace anymetal
