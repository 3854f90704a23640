#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "anymetal/tensor.h"

namespace anymetal::ops {

/// Validates the operands of one op. Each failure is an ArgumentError that names the op, the operand and the rule.
class Checks {
 public:
  Checks(std::string_view op, Device device) : op_(op), device_(device) {}

  std::string_view op() const { return op_; }
  Device device() const { return device_; }

  void on_device(const Device& device, std::string_view name) const;

  // Each of these also checks the device.
  void floating(const Tensor& tensor, std::string_view name) const;
  void integers(const Tensor& tensor, std::string_view name) const;
  void typed(const Tensor& tensor, std::string_view name, DType dtype) const;
  /// Also contiguous and of this shape.
  void dense(const Tensor& tensor, std::string_view name, DType dtype, const Shape& shape) const;
  /// Also of this shape, and with no element twice.
  void writable(const Tensor& tensor, std::string_view name, const Shape& shape) const;

  /// In `shape`, -1 stands for any extent.
  void shaped(const Tensor& tensor, std::string_view name, const Shape& shape) const;
  void least_rank(const Tensor& tensor, std::string_view name, std::size_t rank) const;
  std::size_t axis(std::int64_t axis, const Tensor& tensor) const;

  void epsilon(float epsilon) const;

  Shape broadcast(const Shape& a, const Shape& b) const;
  Tensor broadcast_to(const Tensor& tensor, std::string_view name, const Shape& shape) const;
  /// NumPy's common type, with float32 for its float64.
  DType promote(DType a, DType b) const;
  /// Of several, in an order that gives one answer. That of none is bool.
  DType promote(std::vector<DType> dtypes) const;

  /// An extent, for a kernel that indexes it with 32 bits.
  std::uint32_t extent(std::int64_t size, std::string_view name) const;

  [[noreturn]] void refuse(std::string_view rule) const;

 private:
  std::string_view op_;
  Device device_;
};

}  // namespace anymetal::ops
