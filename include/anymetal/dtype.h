#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace anymetal {

/// The scalar types of tensors and of MSL. There is no float64.
enum class DType : std::uint8_t {
  Bool,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float16,
  BFloat16,
  Float32,
};

std::size_t size_of(DType dtype);

/// NumPy's name, such as "float32".
std::string_view name_of(DType dtype);

/// MSL's name, such as "float".
std::string_view msl_name_of(DType dtype);

/// The inverse of `name_of`. Throws ArgumentError, listing the valid names.
DType dtype_from_name(std::string_view name);

constexpr bool is_floating(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16 || dtype == DType::Float32;
}

constexpr bool is_signed_integer(DType dtype) {
  return dtype == DType::Int8 || dtype == DType::Int16 || dtype == DType::Int32 || dtype == DType::Int64;
}

/// The C++ types that have a DType.
template <class T>
concept Element = std::is_integral_v<T> || std::is_same_v<T, float>;

template <Element T>
constexpr DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_same_v<T, float>) return DType::Float32;
  if (sizeof(T) == 1) return is_signed ? DType::Int8 : DType::UInt8;
  if (sizeof(T) == 2) return is_signed ? DType::Int16 : DType::UInt16;
  if (sizeof(T) == 4) return is_signed ? DType::Int32 : DType::UInt32;
  return is_signed ? DType::Int64 : DType::UInt64;
}

}  // namespace anymetal
