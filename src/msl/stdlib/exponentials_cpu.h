// The functions that networks use most, with no branch or call, so that loops over them are vectorised. The C library's
// vector forms would not do: an element's result would depend on whether it fell into a loop's scalar remainder.
#pragma once

#include "stdlib/traits.h"

#if !defined(__CUDACC_RTC__) && (defined(__FMA__) || defined(__aarch64__))
#define ANYMETAL_INLINE_EXPONENTIALS

namespace anymetal::exponentials {

constexpr float log2_e = 1.44269504088896341F;
constexpr float ln2 = 0.693147180559945309F;
constexpr float ln2_rest = -1.90465429995776804e-9F;

/// NaN stays.
ANYMETAL_INLINE float limit(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

/// Of a small whole number. Unlike a conversion, it is defined for NaN.
ANYMETAL_INLINE int to_int(float whole) {
  return bit_cast<int>(whole + 0x1.8p23F) - bit_cast<int>(0x1.8p23F);
}

ANYMETAL_INLINE float power_of_two(int exponent) {
  return bit_cast<float>(static_cast<unsigned>(exponent + 127) << 23);
}

/// (exp(r) - 1 - r) / r^2, for |r| up to ln(2) / 2.
ANYMETAL_INLINE float exp_tail(float r) {
  float sum = __builtin_fmaf(r, 1.0F / 5040, 1.0F / 720);
  sum = __builtin_fmaf(sum, r, 1.0F / 120);
  sum = __builtin_fmaf(sum, r, 1.0F / 24);
  sum = __builtin_fmaf(sum, r, 1.0F / 6);
  return __builtin_fmaf(sum, r, 0.5F);
}

/// exp(r) * 2^whole. The power comes in two halves, since it may be beyond a float where the result is not.
ANYMETAL_INLINE float scaled_exp(float r, float whole) {
  const int exponent = to_int(whole);
  const float near_one = __builtin_fmaf(__builtin_fmaf(exp_tail(r), r, 1.0F), r, 1.0F);
  const float halfway = bit_cast<float>(bit_cast<unsigned>(near_one) + (static_cast<unsigned>(exponent >> 1) << 23));
  return r != r ? r : halfway * power_of_two(exponent - (exponent >> 1));
}

ANYMETAL_INLINE float minus_multiple_of_ln2(float x, float whole) {
  return __builtin_fmaf(whole, -ln2_rest, __builtin_fmaf(whole, -ln2, x));
}

ANYMETAL_INLINE float exp(float x) {
  x = limit(x, -105.0F, 89.0F);
  const float whole = __builtin_rintf(x * log2_e);
  return scaled_exp(minus_multiple_of_ln2(x, whole), whole);
}

ANYMETAL_INLINE float exp2(float x) {
  x = limit(x, -151.0F, 129.0F);
  const float whole = __builtin_rintf(x);
  return scaled_exp((x - whole) * ln2, whole);
}

/// From exp(2|x|) - 1, which keeps its precision near 0.
ANYMETAL_INLINE float tanh(float x) {
  const float twice = limit(2 * __builtin_fabsf(x), 0.0F, 20.0F);
  const float whole = __builtin_rintf(twice * log2_e);
  const float r = minus_multiple_of_ln2(twice, whole);
  const float power = power_of_two(to_int(whole));
  const float less_one = __builtin_fmaf(__builtin_fmaf(exp_tail(r) * r, r, r), power, power - 1);
  return __builtin_copysignf(less_one / (less_one + 2), x);
}

ANYMETAL_INLINE float log(float x) {
  const bool is_subnormal = x < 0x1p-126F;
  const int bits = bit_cast<int>(is_subnormal ? x * 0x1p23F : x);
  // x is (1 + f) * 2^exponent, with 1 + f between the square roots of a half and of two.
  const int exponent = (bits - bit_cast<int>(0.707106781F)) >> 23;
  const float f = bit_cast<float>(static_cast<unsigned>(bits) - (static_cast<unsigned>(exponent) << 23)) - 1;
  const float s = f / (f + 2);
  const float square = s * s;
  float series = __builtin_fmaf(square, 2.0F / 9, 2.0F / 7);
  series = __builtin_fmaf(series, square, 2.0F / 5);
  series = __builtin_fmaf(series, square, 2.0F / 3);
  const float whole = static_cast<float>(exponent - (is_subnormal ? 23 : 0));
  const float fraction = __builtin_fmaf(s, __builtin_fmaf(series, square, -f), f);
  const float result = __builtin_fmaf(whole, ln2, __builtin_fmaf(whole, ln2_rest, fraction));
  const float special = x == 0 ? -__builtin_inff() : x < 0 ? __builtin_nanf("") : x;
  return (x > 0) & (x < __builtin_inff()) ? result : special;
}

}  // namespace anymetal::exponentials

#endif
