#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "anymetal/tensor.h"

// NumPy is imported on first use, so that commands which touch no array start quickly.
namespace anymetal::python {

bool is_numpy_array(nanobind::handle object);
bool is_numpy_scalar(nanobind::handle object);

/// The element type of a NumPy array or scalar, in either byte order, if it is one of ours.
std::optional<DType> element_type(nanobind::handle array);
/// NumPy's name for it, whatever it is.
std::string element_type_name(nanobind::handle array);

/// From a name such as "float32", or a NumPy type.
DType to_dtype(nanobind::handle object);
/// Raises Error for bfloat16 if ml_dtypes is missing.
nanobind::object from_dtype(DType dtype);

/// The memory of a contiguous bytes-like object, which stays valid without the GIL. Destroy it with the GIL held.
class HostBytes {
 public:
  explicit HostBytes(nanobind::handle object);
  HostBytes(const HostBytes&) = delete;
  HostBytes& operator=(const HostBytes&) = delete;
  ~HostBytes() { PyBuffer_Release(&view_); }

  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(view_.buf), static_cast<size_t>(view_.len)}; }

 protected:
  Py_buffer view_{};
};

/// A NumPy array that is aligned, row-major and in the host's byte order.
class HostArray : public HostBytes {
 public:
  /// Copies `data` only if it is not such an array already. `anymetal._arrays.dense_array` has the rules.
  static HostArray from(nanobind::handle data, std::optional<DType> dtype = std::nullopt);
  static HostArray empty(const Shape& shape, DType dtype);

  DType dtype() const { return dtype_; }
  Shape shape() const { return {view_.shape, view_.shape + view_.ndim}; }
  nanobind::object object() const { return nanobind::borrow(view_.obj); }
  std::span<float> floats() const { return {static_cast<float*>(view_.buf), bytes().size() / sizeof(float)}; }

 private:
  explicit HostArray(nanobind::handle array) : HostBytes(array), dtype_(element_type(array).value()) {}

  DType dtype_;
};

}  // namespace anymetal::python
