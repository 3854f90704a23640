#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "anymetal/tensor.h"

namespace anymetal::ops {

/// Validates the operands of one op. Each failure is an ArgumentError that names the op, the operand and the rule.
class Checks {
 public:
  Checks(std::string_view op, Device device) : op_(op), device_(device) {}

  void on_device(const Device& device, std::string_view name) const;
  /// On the op's device, with this type and any strides.
  void typed(const Tensor& tensor, std::string_view name, DType dtype) const;
  /// Also contiguous.
  void dense(const Tensor& tensor, std::string_view name, DType dtype) const;
  /// Also of this shape, in which -1 stands for any extent.
  void dense(const Tensor& tensor, std::string_view name, DType dtype, const Shape& shape) const;
  void shaped(const Tensor& tensor, std::string_view name, const Shape& shape) const;

  /// `out` once it has been checked, or a new tensor.
  Tensor output(const std::optional<Tensor>& out, const Shape& shape, DType dtype) const;

  /// An extent, for a kernel that indexes it with 32 bits.
  std::uint32_t extent(std::int64_t size, std::string_view name) const;

  [[noreturn]] void refuse(std::string_view rule) const;

 private:
  std::string_view op_;
  Device device_;
};

enum class Overlap : std::uint8_t { None, Partial, Same };

/// Of the bytes that two views span.
Overlap overlap_of(const Tensor& a, const Tensor& b);

}  // namespace anymetal::ops
