// <metal_limits>
#pragma once

#include "stdlib/types.h"

namespace anymetal {

template <class T>
struct IntegerLimits {
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = is_signed_integer<T>;
  static constexpr bool is_integer = true;
  static constexpr bool is_exact = true;
  static constexpr bool has_infinity = false;
  static constexpr bool has_quiet_NaN = false;
  static constexpr int radix = 2;
  static constexpr int digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
  static constexpr int digits10 = digits * 301 / 1000;
  static constexpr int max_digits10 = 0;

  static constexpr T max() { return static_cast<T>(~0UL >> (64 - digits)); }
  static constexpr T min() { return is_signed ? -max() - 1 : 0; }
  static constexpr T lowest() { return min(); }
  static constexpr T epsilon() { return 0; }
  static constexpr T infinity() { return 0; }
  static constexpr T quiet_NaN() { return 0; }
  static constexpr T denorm_min() { return 0; }
};

template <class T, int Digits, int MaxExponent>
struct FloatLimits {
  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = true;
  static constexpr bool is_integer = false;
  static constexpr bool is_exact = false;
  static constexpr bool has_infinity = true;
  static constexpr bool has_quiet_NaN = true;
  static constexpr int radix = 2;
  static constexpr int digits = Digits;
  static constexpr int max_exponent = MaxExponent;
  static constexpr int min_exponent = 3 - MaxExponent;
  static constexpr int digits10 = (Digits - 1) * 301 / 1000;
  static constexpr int max_digits10 = Digits * 301 / 1000 + 2;
  static constexpr int max_exponent10 = MaxExponent * 301 / 1000;
  static constexpr int min_exponent10 = (min_exponent - 1) * 301 / 1000;

  static constexpr T max() { return (2 - power_of_two(1 - Digits)) * power_of_two(MaxExponent - 1); }
  static constexpr T min() { return power_of_two(min_exponent - 1); }
  static constexpr T lowest() { return -max(); }
  static constexpr T epsilon() { return power_of_two(1 - Digits); }
  static constexpr T round_error() { return 0.5F; }
  static constexpr T infinity() { return msl::__anymetal_infinity; }
  static constexpr T quiet_NaN() { return msl::__anymetal_nan; }
  static constexpr T denorm_min() { return bit_cast<T>(UnsignedOfSize<sizeof(T)>{1}); }

 private:
  static constexpr float power_of_two(int exponent) { return bit_cast<float>((exponent + 127) << 23); }
};

struct NoLimits {
  static constexpr bool is_specialized = false;
};

}  // namespace anymetal

namespace msl::metal {

// clang-format off
template <class T>
struct numeric_limits : conditional_t<anymetal::is_integer<T>, anymetal::IntegerLimits<T>, anymetal::NoLimits> {};
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};
template <> struct numeric_limits<float> : anymetal::FloatLimits<float, 24, 128> {};
template <> struct numeric_limits<half> : anymetal::FloatLimits<half, 11, 16> {};
template <> struct numeric_limits<bfloat> : anymetal::FloatLimits<bfloat, 8, 128> {};
// clang-format on

}  // namespace msl::metal
