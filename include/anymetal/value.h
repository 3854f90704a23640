#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "anymetal/reflection.h"

namespace anymetal {

/// A number, or a list or record of values, that takes whatever MSL type it is given to.
class Value {
 public:
  using List = std::vector<Value>;
  using Record = std::vector<std::pair<std::string, Value>>;
  using Data = std::variant<bool, std::int64_t, std::uint64_t, double, List, Record>;

  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T number) : data_(widen(number)) {}
  /// For vectors and arrays, and for a struct's fields in order.
  Value(List elements) : data_(std::move(elements)) {}
  /// For a struct's fields by name. Every field must be there.
  Value(Record fields) : data_(std::move(fields)) {}

  const Data& data() const { return data_; }

  /// Lays the value out as `type` in `out`, which has `type.size` bytes. Padding is left as it is.
  /// Throws ArgumentError, calling the value `name`, if its shape differs or a number is out of the type's range.
  void encode(const TypeLayout& type, std::string_view name, std::span<std::byte> out) const;

 private:
  template <class T>
  static auto widen(T number) {
    if constexpr (std::same_as<T, bool>) {
      return number;
    } else if constexpr (std::floating_point<T>) {
      return static_cast<double>(number);
    } else {
      return std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{number};
    }
  }

  Data data_;
};

}  // namespace anymetal
