#include "anymetal/tensor.h"

#include <algorithm>

#include "support/fail.h"
#include "tensor/node.h"

namespace anymetal {
namespace {

/// Also checks that every stride of the shape fits in 64 bits, even if it has no elements.
std::size_t bytes_of(const Shape& shape, DType dtype) {
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail<ArgumentError>("the shape {} has a negative extent", to_string(shape));
    is_empty = is_empty || extent == 0;
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      fail<ArgumentError>("the shape {} has more bytes than 64 bits can count", to_string(shape));
    }
  }
  return is_empty ? 0 : static_cast<std::size_t>(bytes);
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::shared_ptr<tensor::Storage> storage_over(const Buffer& buffer, const Shape& shape, DType dtype) {
  if (const std::size_t bytes = bytes_of(shape, dtype); bytes != buffer.size()) {
    fail<ArgumentError>("a {} tensor of shape {} has {} bytes, but got {}", name_of(dtype), to_string(shape), bytes,
                        buffer.size());
  }
  if (buffer.offset() % size_of(dtype) != 0) {
    fail<ArgumentError>("a {} tensor needs an offset that is a multiple of {}, but got {}", name_of(dtype),
                        size_of(dtype), buffer.offset());
  }
  return std::make_shared<tensor::Storage>(tensor::Storage{buffer.device(), buffer.size(), buffer});
}

}  // namespace

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", extent);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

std::int64_t tensor::spanned_elements(const Tensor& tensor) {
  if (tensor.size() == 0) return 0;
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) last += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
  return last + 1;
}

Tensor::Tensor(std::shared_ptr<tensor::Storage> storage, Shape shape, DType dtype)
    : storage_(std::move(storage)), shape_(std::move(shape)), strides_(row_major_strides(shape_)), dtype_(dtype) {}

Tensor::Tensor(const Buffer& buffer, Shape shape, DType dtype)
    : storage_(storage_over(buffer, shape, dtype)),
      shape_(std::move(shape)),
      strides_(row_major_strides(shape_)),
      dtype_(dtype) {}

Tensor Tensor::empty(const Device& device, Shape shape, DType dtype) {
  const std::size_t bytes = bytes_of(shape, dtype);
  if (tensor::Trace* trace = tensor::Trace::current()) return {trace->declare(device, bytes), std::move(shape), dtype};
  return {device.allocate(bytes), std::move(shape), dtype};
}

Tensor Tensor::zeros(const Device& device, Shape shape, DType dtype) {
  Tensor result = empty(device, std::move(shape), dtype);
  tensor::emit(device, {"zeros",
                        {{result, Access::ReadWrite}},
                        [](const Encoder& encoder, std::span<const Buffer> buffers) { encoder.fill(buffers[0], 0); }});
  return result;
}

Device Tensor::device() const {
  return storage_->device;
}

std::int64_t Tensor::size() const {
  std::int64_t elements = 1;
  for (const std::int64_t extent : shape_) elements *= extent;
  return elements;
}

bool Tensor::is_contiguous() const {
  std::int64_t expected = 1;
  for (std::size_t axis = rank(); axis-- > 0;) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return size() == 0;
    expected *= shape_[axis];
  }
  return true;
}

Tensor Tensor::slice(std::size_t axis, std::int64_t begin, std::int64_t end) const {
  if (axis >= rank() || begin < 0 || begin > end || end > shape_[axis]) {
    fail<ArgumentError>("[{}, {}) on axis {} is no slice of the shape {}", begin, end, axis, to_string(shape_));
  }
  Tensor view = *this;
  view.shape_[axis] = end - begin;
  view.offset_ = view.size() == 0 ? 0 : offset_ + begin * strides_[axis];
  return view;
}

Tensor Tensor::reshape(Shape shape) const {
  if (!is_contiguous()) {
    fail<ArgumentError>("only a contiguous tensor can be reshaped, but shape {} has strides {}", to_string(shape_),
                        to_string(strides_));
  }
  const Shape asked = shape;
  if (const auto rest = std::find(shape.begin(), shape.end(), -1); rest != shape.end()) {
    *rest = 1;
    const auto others = static_cast<std::int64_t>(bytes_of(shape, DType::UInt8));
    if (others > 0) *rest = size() / others;
  }
  if (bytes_of(shape, dtype_) != bytes_of(shape_, dtype_)) {
    fail<ArgumentError>("the shape {} has {} elements, so it cannot become {}", to_string(shape_), size(),
                        to_string(asked));
  }
  Tensor view(storage_, std::move(shape), dtype_);
  view.offset_ = offset_;
  return view;
}

Buffer Tensor::buffer() const {
  if (!storage_->buffer) throw ArgumentError("a tensor made during a trace has no memory until its program is built");
  return storage_->buffer->range(static_cast<std::size_t>(offset_) * size_of(dtype_),
                                 static_cast<std::size_t>(tensor::spanned_elements(*this)) * size_of(dtype_));
}

void Tensor::require_dtype(DType dtype) const {
  if (dtype != dtype_) fail<ArgumentError>("the tensor holds {}, not {}", name_of(dtype_), name_of(dtype));
}

}  // namespace anymetal
