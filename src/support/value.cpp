#include "anymetal/value.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/fail.h"
#include "support/float16.h"

namespace anymetal {
namespace {

static_assert(std::endian::native == std::endian::little, "scalars are stored by copying their low bytes");

/// Where in an argument a value sits, such as `params.size[1]`. Only errors spell it out.
struct Path {
  const Path* parent;
  std::string_view field;
  std::size_t index;

  std::string text() const {
    if (parent == nullptr) return std::string(field);
    return field.empty() ? fmt::format("{}[{}]", parent->text(), index) : fmt::format("{}.{}", parent->text(), field);
  }
};

std::string describe(const Value& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_same_v<T, Value::List>) {
          return fmt::format("a sequence of {}", held.size());
        } else if constexpr (std::is_same_v<T, Value::Record>) {
          return std::string("named fields");
        } else if constexpr (std::is_same_v<T, double>) {
          return fmt::format("the floating-point number {}", held);
        } else {
          return fmt::format("{}", held);
        }
      },
      value.data());
}

[[noreturn]] void refuse(const Value& value, const TypeLayout& type, const Path& path, std::string_view wanted) {
  fail<ArgumentError>("'{}' has type {} and takes {}, but got {}", path.text(), type.name, wanted, describe(value));
}

/// Rounds to odd, so that rounding the result again to 16 bits is the same as rounding once.
float narrow_for_second_rounding(double number) {
  auto narrow = static_cast<float>(number);
  if (!std::isfinite(narrow) || narrow == number) return narrow;
  if (std::fabs(narrow) > std::fabs(number)) narrow = std::nextafter(narrow, 0.0F);
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(narrow) | 1U);
}

std::uint64_t float_bits(const Value& value, const TypeLayout& type, const Path& path) {
  const double number = std::visit(
      [&]<class T>(const T& held) -> double {
        if constexpr (std::is_arithmetic_v<T>) return static_cast<double>(held);
        refuse(value, type, path, "a number");
      },
      value.data());
  auto rounded = static_cast<float>(number);
  auto bits = std::bit_cast<std::uint32_t>(rounded);
  if (type.scalar == DType::Float16) {
    bits = float_to_half(narrow_for_second_rounding(number));
    rounded = half_to_float(static_cast<std::uint16_t>(bits));
  } else if (type.scalar == DType::BFloat16) {
    bits = float_to_bfloat(narrow_for_second_rounding(number));
    rounded = bfloat_to_float(static_cast<std::uint16_t>(bits));
  }
  if (std::isinf(rounded) && !std::isinf(number)) refuse(value, type, path, "a number within its range");
  return bits;
}

std::uint64_t integer_bits(const Value& value, const TypeLayout& type, const Path& path) {
  const bool is_signed = is_signed_integer(type.scalar);
  const std::size_t value_bits = type.scalar == DType::Bool ? 1 : 8 * size_of(type.scalar) - (is_signed ? 1 : 0);
  const std::uint64_t highest = std::numeric_limits<std::uint64_t>::max() >> (64 - value_bits);
  const std::int64_t lowest = is_signed ? -static_cast<std::int64_t>(highest) - 1 : 0;
  return std::visit(
      [&]<class T>(const T& held) -> std::uint64_t {
        if constexpr (std::is_integral_v<T>) {
          if (std::cmp_less_equal(lowest, +held) && std::cmp_less_equal(+held, highest)) {
            return static_cast<std::uint64_t>(held);
          }
        }
        refuse(value, type, path, fmt::format("an integer from {} to {}", lowest, highest));
      },
      value.data());
}

void encode_scalar(const Value& value, const TypeLayout& type, const Path& path, std::byte* out) {
  const std::uint64_t bits = is_floating(type.scalar) ? float_bits(value, type, path) : integer_bits(value, type, path);
  std::memcpy(out, &bits, size_of(type.scalar));
}

const Value::List& list_of(std::size_t count, const Value& value, const TypeLayout& type, const Path& path) {
  const auto* list = std::get_if<Value::List>(&value.data());
  if (list == nullptr || list->size() != count) refuse(value, type, path, fmt::format("a sequence of {}", count));
  return *list;
}

std::string field_names(const TypeLayout& type) {
  std::string names;
  for (const FieldLayout& field : type.fields) names += (names.empty() ? "" : ", ") + field.name;
  return names;
}

void encode_at(const Value& value, const TypeLayout& type, const Path& path, std::byte* out);

void encode_struct(const Value& value, const TypeLayout& type, const Path& path, std::byte* out) {
  const auto* list = std::get_if<Value::List>(&value.data());
  const auto* record = std::get_if<Value::Record>(&value.data());
  if (record == nullptr && (list == nullptr || list->size() != type.fields.size())) {
    refuse(value, type, path, fmt::format("the fields {}", field_names(type)));
  }
  std::vector<const Value*> given(type.fields.size());
  for (std::size_t i = 0; list != nullptr && i < list->size(); ++i) given[i] = &(*list)[i];
  for (std::size_t i = 0; record != nullptr && i < record->size(); ++i) {
    const std::string& name = (*record)[i].first;
    const auto field = std::find_if(type.fields.begin(), type.fields.end(),
                                    [&](const FieldLayout& candidate) { return candidate.name == name; });
    if (field == type.fields.end()) {
      fail<ArgumentError>("'{}' has no field '{}'; its fields are {}", path.text(), name, field_names(type));
    }
    if (std::exchange(given[field - type.fields.begin()], &(*record)[i].second) != nullptr) {
      fail<ArgumentError>("'{}' got its field '{}' twice", path.text(), name);
    }
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    const FieldLayout& field = type.fields[i];
    if (given[i] == nullptr) {
      fail<ArgumentError>("'{}' lacks the field '{}'; its fields are {}", path.text(), field.name, field_names(type));
    }
    encode_at(*given[i], field.type, {&path, field.name, 0}, out + field.offset);
  }
}

void encode_at(const Value& value, const TypeLayout& type, const Path& path, std::byte* out) {
  switch (type.kind) {
    case TypeLayout::Kind::Scalar:
      return encode_scalar(value, type, path, out);
    case TypeLayout::Kind::Vector: {
      const Value::List& lanes = list_of(type.count, value, type, path);
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        encode_scalar(lanes[i], type, {&path, {}, i}, out + i * size_of(type.scalar));
      }
      return;
    }
    case TypeLayout::Kind::Array: {
      const Value::List& elements = list_of(type.count, value, type, path);
      const TypeLayout& element = type.fields.at(0).type;
      for (std::size_t i = 0; i < elements.size(); ++i) {
        encode_at(elements[i], element, {&path, {}, i}, out + i * element.size);
      }
      return;
    }
    case TypeLayout::Kind::Struct:
      return encode_struct(value, type, path, out);
    case TypeLayout::Kind::Opaque:
      refuse(value, type, path, "only a buffer or bytes, since its layout is not known");
  }
}

}  // namespace

void Value::encode(const TypeLayout& type, std::string_view name, std::span<std::byte> out) const {
  if (out.size() < type.size) {
    fail<ArgumentError>("'{}' has type {}, which needs {} bytes, not {}", name, type.name, type.size, out.size());
  }
  encode_at(*this, type, {nullptr, name, 0}, out.data());
}

}  // namespace anymetal
