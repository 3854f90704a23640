#include "backend/metal/data_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

namespace anymetal::metal {
namespace {

/// Metal numbers the vectors of 2, 3 and 4 lanes right after their scalar.
struct Family {
  DType scalar;
  MTL::DataType first;
};

constexpr std::array<Family, 12> families{{
    {DType::Bool, MTL::DataTypeBool},
    {DType::Int8, MTL::DataTypeChar},
    {DType::UInt8, MTL::DataTypeUChar},
    {DType::Int16, MTL::DataTypeShort},
    {DType::UInt16, MTL::DataTypeUShort},
    {DType::Int32, MTL::DataTypeInt},
    {DType::UInt32, MTL::DataTypeUInt},
    {DType::Int64, MTL::DataTypeLong},
    {DType::UInt64, MTL::DataTypeULong},
    {DType::Float16, MTL::DataTypeHalf},
    {DType::BFloat16, MTL::DataTypeBFloat},
    {DType::Float32, MTL::DataTypeFloat},
}};

}  // namespace

MTL::DataType data_type_of(const TypeLayout& type) {
  return static_cast<MTL::DataType>(std::ranges::find(families, type.scalar, &Family::scalar)->first + type.count - 1);
}

std::optional<TypeLayout> layout_of(MTL::DataType type) {
  for (const auto& [scalar, first] : families) {
    if (type < first || type >= first + 4) continue;
    const std::size_t count = type - first + 1;
    const std::size_t size = size_of(scalar) * std::bit_ceil(count);
    return TypeLayout{.kind = count == 1 ? TypeLayout::Kind::Scalar : TypeLayout::Kind::Vector,
                      .name = fmt::format("{}{}", msl_name_of(scalar), count == 1 ? "" : std::to_string(count)),
                      .size = size,
                      .alignment = size,
                      .scalar = scalar,
                      .count = count};
  }
  return std::nullopt;
}

}  // namespace anymetal::metal
