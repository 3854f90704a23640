// `half` and `bfloat`. They are classes on every target, so that each operation rounds the same way everywhere.
#pragma once

#include "stdlib/traits.h"

#if defined(__aarch64__) || (defined(__F16C__) && defined(__clang__))
#define ANYMETAL_HARDWARE_HALF __fp16
#elif defined(__F16C__) && defined(__FLT16_MAX__)
#define ANYMETAL_HARDWARE_HALF _Float16
#endif

namespace anymetal::types {

struct HalfFormat {
  static ANYMETAL_INLINE constexpr float widen(unsigned short bits) {
    if (!__builtin_is_constant_evaluated()) return widen_at_run_time(bits);
    return widen_in_software(bits);
  }

  static ANYMETAL_INLINE constexpr unsigned short narrow(float value) {
    if (!__builtin_is_constant_evaluated()) return narrow_at_run_time(value);
    return narrow_in_software(value);
  }

  static constexpr float widen_in_software(unsigned short bits) {
    const unsigned sign = (bits & 0x8000U) << 16;
    const unsigned magnitude = bits & 0x7fffU;
    if (magnitude >= 0x7c00U) return bit_cast<float>(sign | 0x7f800000U | (magnitude << 13));
    if (magnitude >= 0x0400U) return bit_cast<float>(sign | ((magnitude << 13) + (112U << 23)));
    return bit_cast<float>(sign | bit_cast<unsigned>(static_cast<float>(magnitude) * 0x1p-24F));
  }

  static constexpr unsigned short narrow_in_software(float value) {
    const unsigned sign = (bit_cast<unsigned>(value) >> 16) & 0x8000U;
    const unsigned magnitude = bit_cast<unsigned>(value) & 0x7fffffffU;
    if (magnitude > 0x7f800000U) return sign | 0x7e00U;
    if (magnitude >= 0x47800000U) return sign | 0x7c00U;
    if (magnitude >= 0x38800000U) return sign | ((magnitude - (112U << 23) + 0xfffU + ((magnitude >> 13) & 1U)) >> 13);
    // Floats just above 0.5 are as far apart as subnormal halves, so the addition does the rounding.
    return sign | (bit_cast<unsigned>(bit_cast<float>(magnitude) + 0.5F) - bit_cast<unsigned>(0.5F));
  }

  static ANYMETAL_INLINE float widen_at_run_time(unsigned short bits) {
#if defined(__CUDACC_RTC__)
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#elif defined(ANYMETAL_HARDWARE_HALF)
    return __builtin_bit_cast(ANYMETAL_HARDWARE_HALF, bits);
#else
    return widen_in_software(bits);
#endif
  }

  static ANYMETAL_INLINE unsigned short narrow_at_run_time(float value) {
#if defined(__CUDACC_RTC__)
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
#elif defined(ANYMETAL_HARDWARE_HALF)
    const ANYMETAL_HARDWARE_HALF rounded = value;
    return __builtin_bit_cast(unsigned short, rounded);
#else
    return narrow_in_software(value);
#endif
  }
};

struct BfloatFormat {
  static ANYMETAL_INLINE constexpr float widen(unsigned short bits) {
    return bit_cast<float>(static_cast<unsigned>(bits) << 16);
  }

  static ANYMETAL_INLINE constexpr unsigned short narrow(float value) {
    const unsigned bits = bit_cast<unsigned>(value);
    if ((bits & 0x7fffffffU) > 0x7f800000U) return (bits >> 16) | 0x40U;
    return (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  }
};

template <class Format>
struct Float16 {
  unsigned short bits;

  Float16() = default;
  template <class T, Require<acts_as_integer<T> || is_same_v<T, float>> = 0>
  ANYMETAL_INLINE constexpr Float16(T value) : bits(Format::narrow(static_cast<float>(value))) {}
  template <class T, Require<!acts_as_integer<T> && !is_same_v<T, float> && is_convertible<T, float>> = 0>
  ANYMETAL_INLINE constexpr explicit Float16(const T& value) : bits(Format::narrow(value)) {}

  ANYMETAL_INLINE constexpr operator float() const { return Format::widen(bits); }

  // As templates, the members for volatile objects leave copying trivial.
  template <class T, Require<is_same_v<T, Float16>> = 0>
  ANYMETAL_INLINE Float16(const volatile T& other) : bits(other.bits) {}
  template <class T, Require<is_same_v<T, volatile Float16> || is_same_v<T, const volatile Float16>> = 0>
  ANYMETAL_INLINE Float16& operator=(T& other) {
    bits = other.bits;
    return *this;
  }
  template <class = void>
  ANYMETAL_INLINE void operator=(Float16 other) volatile {
    bits = other.bits;
  }
  ANYMETAL_INLINE operator float() const volatile { return Format::widen(bits); }

  ANYMETAL_INLINE constexpr Float16 operator+() const { return *this; }
  ANYMETAL_INLINE constexpr Float16 operator-() const {
    Float16 negated = *this;
    negated.bits ^= 0x8000U;
    return negated;
  }
  constexpr Float16& operator++() { return *this = *this + 1; }
  constexpr Float16& operator--() { return *this = *this - 1; }
  constexpr Float16 operator++(int) {
    const Float16 old = *this;
    ++*this;
    return old;
  }
  constexpr Float16 operator--(int) {
    const Float16 old = *this;
    --*this;
    return old;
  }
};

/// The type of arithmetic on numbers of which at least one has 16 bits: integers give way, and float wins.
template <class... T>
using Float16Result =
    enable_if_t<(is_number<T> && ...) && (is_float16<T> || ...),
                conditional_t<is_one_of<float, T...> || (is_one_of<Half, T...> && is_one_of<Bfloat, T...>), float,
                              conditional_t<is_one_of<Half, T...>, Half, Bfloat>>>;

// Float has more than twice the precision, so rounding its result again gives the correctly rounded one.
#define ANYMETAL_FLOAT16_ARITHMETIC(op)                             \
  template <class A, class B, class R = Float16Result<A, B>>        \
  ANYMETAL_INLINE constexpr R operator op(A a, B b) {               \
    return R(static_cast<float>(R(a)) op static_cast<float>(R(b))); \
  }                                                                 \
  template <class A, class B, class = Float16Result<A, B>>          \
  ANYMETAL_INLINE constexpr A& operator op##=(A & a, B b) {         \
    return a = A(a op b);                                           \
  }                                                                 \
  template <class A, class B, class = Float16Result<A, B>>          \
  ANYMETAL_INLINE void operator op##=(volatile A& a, B b) {         \
    a = A(A(a) op b);                                               \
  }
ANYMETAL_FLOAT16_ARITHMETIC(+)
ANYMETAL_FLOAT16_ARITHMETIC(-)
ANYMETAL_FLOAT16_ARITHMETIC(*)
ANYMETAL_FLOAT16_ARITHMETIC(/)

#define ANYMETAL_FLOAT16_COMPARISON(op)                          \
  template <class A, class B, class R = Float16Result<A, B>>     \
  ANYMETAL_INLINE constexpr bool operator op(A a, B b) {         \
    return static_cast<float>(R(a)) op static_cast<float>(R(b)); \
  }
ANYMETAL_FLOAT16_COMPARISON(==)
ANYMETAL_FLOAT16_COMPARISON(!=)
ANYMETAL_FLOAT16_COMPARISON(<)
ANYMETAL_FLOAT16_COMPARISON(<=)
ANYMETAL_FLOAT16_COMPARISON(>)
ANYMETAL_FLOAT16_COMPARISON(>=)

}  // namespace anymetal::types
