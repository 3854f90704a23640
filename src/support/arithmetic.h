#pragma once

#include <concepts>
#include <type_traits>

namespace anymetal {

/// For `value >= 0` and `divisor > 0`. It cannot overflow.
template <std::integral T>
constexpr T ceil_div(T value, std::type_identity_t<T> divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace anymetal
