#include "anymetal/tensor.h"

#include "support/arithmetic.h"
#include "support/fail.h"
#include "tensor/footprint.h"
#include "tensor/node.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace {

using tensor::bytes_of;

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

Tensor::Tensor(const Buffer& buffer, Shape shape, DType dtype)
    : storage_(storage_over(buffer, shape, dtype)),
      shape_(std::move(shape)),
      strides_(tensor::row_major_strides(shape_)),
      dtype_(dtype) {}

Tensor Tensor::empty(const Device& device, Shape shape, DType dtype) {
  const std::size_t bytes = bytes_of(shape, dtype);
  tensor::Trace* trace = tensor::Trace::current();
  if (trace == nullptr) return {device.allocate(bytes), std::move(shape), dtype};
  Shape strides = tensor::row_major_strides(shape);
  return {trace->declare(device, bytes), std::move(shape), std::move(strides), 0, dtype};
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
  return tensor::size_of_shape(shape_);
}

bool Tensor::is_contiguous() const {
  std::int64_t expected = 1;
  for (std::size_t axis = rank(); axis-- > 0;) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return size() == 0;
    expected *= shape_[axis];
  }
  return true;
}

Tensor Tensor::slice(std::size_t axis, std::int64_t begin, std::int64_t end, std::int64_t step) const {
  if (axis >= rank() || begin < 0 || begin > end || end > shape_[axis]) {
    fail<ArgumentError>("[{}, {}) on axis {} is no slice of the shape {}", begin, end, axis, to_string(shape_));
  }
  if (step < 1) fail<ArgumentError>("a slice needs a positive step, not {}; flip reverses an axis", step);
  Tensor view = *this;
  view.shape_[axis] = ceil_div(end - begin, step);
  if (view.shape_[axis] > 1) view.strides_[axis] *= step;
  view.offset_ = view.size() == 0 ? 0 : offset_ + begin * strides_[axis];
  return view;
}

Tensor Tensor::reshape(const Shape& shape) const {
  if (std::optional<Tensor> view = tensor::reshaped_view(*this, shape)) return *std::move(view);
  fail<ArgumentError>("the shape {} with strides {} is not contiguous enough to be viewed as {}; the op reshape copies",
                      to_string(shape_), to_string(strides_), to_string(shape));
}

Tensor Tensor::as_strided(Shape shape, Shape strides, std::int64_t offset) const {
  const bool is_empty = bytes_of(shape, dtype_) == 0;
  const auto elements = static_cast<std::int64_t>(storage_->size / size_of(dtype_));
  bool fits = strides.size() == shape.size();
  std::int64_t lowest = offset;
  std::int64_t highest = offset;
  for (std::size_t axis = 0; fits && !is_empty && axis < shape.size(); ++axis) {
    std::int64_t reach = 0;
    std::int64_t& bound = strides[axis] < 0 ? lowest : highest;
    fits = !__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) &&
           !__builtin_add_overflow(bound, reach, &bound);
  }
  if (!fits || (!is_empty && (lowest < 0 || highest >= elements))) {
    fail<ArgumentError>("the shape {} with strides {} and offset {} is no view of {} elements", to_string(shape),
                        to_string(strides), offset, elements);
  }
  return {storage_, std::move(shape), std::move(strides), is_empty ? 0 : offset, dtype_};
}

Buffer Tensor::buffer() const {
  if (!storage_->buffer) tensor::refuse_traced_tensor();
  return tensor::range_in(*storage_->buffer, *this);
}

void Tensor::require_dtype(DType dtype) const {
  if (dtype != dtype_) fail<ArgumentError>("the tensor holds {}, not {}", name_of(dtype_), name_of(dtype));
}

}  // namespace anymetal
