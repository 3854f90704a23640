#include "data_type.h"

#include <algorithm>
#include <array>

namespace anymetal::metal_emulator {
namespace {

/// The vectors of 2, 3 and 4 follow their scalar.
struct ScalarType {
  DType dtype;
  std::size_t value;
};

constexpr std::array<ScalarType, 12> scalar_types{{{DType::Float32, 3},
                                                   {DType::Float16, 16},
                                                   {DType::Int32, 29},
                                                   {DType::UInt32, 33},
                                                   {DType::Int16, 37},
                                                   {DType::UInt16, 41},
                                                   {DType::Int8, 45},
                                                   {DType::UInt8, 49},
                                                   {DType::Bool, 53},
                                                   {DType::Int64, 81},
                                                   {DType::UInt64, 85},
                                                   {DType::BFloat16, 121}}};

}  // namespace

DataType data_type_of(const TypeLayout& type) {
  if (type.kind == TypeLayout::Kind::Opaque) return DataType::none;
  if (type.kind == TypeLayout::Kind::Struct) return DataType::structure;
  if (type.kind == TypeLayout::Kind::Array) return DataType::array;
  const std::size_t scalar = std::ranges::find(scalar_types, type.scalar, &ScalarType::dtype)->value;
  return static_cast<DataType>(type.kind == TypeLayout::Kind::Vector ? scalar + type.count - 1 : scalar);
}

std::optional<std::size_t> value_size(DataType type) {
  const auto value = static_cast<std::size_t>(type);
  for (const ScalarType& scalar : scalar_types) {
    if (value >= scalar.value && value < scalar.value + 4) return size_of(scalar.dtype) * (value - scalar.value + 1);
  }
  return std::nullopt;
}

}  // namespace anymetal::metal_emulator
