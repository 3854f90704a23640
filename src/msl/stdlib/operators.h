// Division and shifts as a GPU does them. In C++, a zero divisor traps and a long shift is undefined.
//
// The translator puts a marker beside the operator, whose precedence spares it from finding the operands:
//
//   a / b    becomes   a / Divide{}->*b          a << b    becomes   a << Shift{} << b
//   a /= b   becomes   a /= Divide{} = b         a <<= b   becomes   a <<= Shift{} = b
#pragma once

#include "stdlib/traits.h"

namespace anymetal {

/// MSL leaves the result unspecified where this replaces the divisor.
template <class A, class B>
ANYMETAL_INLINE constexpr B safe_divisor([[maybe_unused]] const A& dividend, B divisor) {
#ifndef __CUDACC_RTC__
  if constexpr (acts_as_integer<remove_cv_t<A>> && is_integer<B>) {
    using Result = decltype(dividend / divisor);
    if constexpr (is_signed_integer<Result>) {
      constexpr auto lowest = static_cast<Result>(1UL << (8 * sizeof(Result) - 1));
      if (dividend == lowest && divisor == static_cast<Result>(-1)) return 1;
    }
    if (divisor == 0) return 1;
  }
#endif
  return divisor;
}

/// MSL uses only as many low bits of the count as address a bit of `Shifted`.
template <class Shifted, class B>
ANYMETAL_INLINE constexpr int shift_count(B count) {
  return static_cast<int>(count) & static_cast<int>(8 * sizeof(Shifted) - 1);
}

template <class B>
struct Divisor {
  B value;
};

struct Divide {
  template <class B, Require<is_integer<B>> = 0>
  ANYMETAL_INLINE constexpr Divisor<B> operator->*(B divisor) const {
    return {divisor};
  }
  template <class B, Require<!is_integer<remove_cv_t<B>>> = 0>
  ANYMETAL_INLINE constexpr const B& operator->*(const B& divisor) const {
    return divisor;
  }
  template <class B>
  ANYMETAL_INLINE constexpr decltype(auto) operator=(const B& divisor) const {
    return *this->*divisor;
  }
};

#define ANYMETAL_DIVISION(op)                                                    \
  template <class A, class B>                                                    \
  ANYMETAL_INLINE constexpr auto operator op(const A& a, Divisor<B> b) {         \
    return a op safe_divisor(a, b.value);                                        \
  }                                                                              \
  template <class A, class B>                                                    \
  ANYMETAL_INLINE constexpr decltype(auto) operator op##=(A&& a, Divisor<B> b) { \
    return static_cast<A&&>(a) op## = safe_divisor<Plain<A>>(a, b.value);        \
  }
ANYMETAL_DIVISION(/)
ANYMETAL_DIVISION(%)

template <class B>
struct ShiftCount {
  B value;
};

struct Shift {
  template <class B>
  ANYMETAL_INLINE constexpr ShiftCount<B> operator=(B count) const {
    return {count};
  }
};

template <class A>
struct Shifted {
  A value;
};

/// Vectors limit their own counts, and other classes may mean anything by a shift.
template <class A, class B>
ANYMETAL_INLINE constexpr auto limit_count(B count) {
  if constexpr (acts_as_integer<A> && acts_as_integer<B>) {
    return shift_count<decltype(+A())>(count);
  } else {
    return count;
  }
}

#define ANYMETAL_SHIFT(op)                                                              \
  template <class A>                                                                    \
  ANYMETAL_INLINE constexpr Shifted<A> operator op(A a, Shift) {                        \
    return {a};                                                                         \
  }                                                                                     \
  template <class A, class B>                                                           \
  ANYMETAL_INLINE constexpr auto operator op(Shifted<A> a, B count) {                   \
    return a.value op limit_count<A>(count);                                            \
  }                                                                                     \
  template <class A, class B>                                                           \
  ANYMETAL_INLINE constexpr decltype(auto) operator op##=(A&& a, ShiftCount<B> count) { \
    return static_cast<A&&>(a) op## = limit_count<Plain<A>>(count.value);               \
  }
ANYMETAL_SHIFT(<<)
ANYMETAL_SHIFT(>>)

/// Stands for a string literal.
template <Char... Characters>
constexpr Char string[sizeof...(Characters)] = {Characters...};

/// Stands for the initialiser `{[first ... last] = value}`.
template <class T, decltype(sizeof(0)) N, class Value>
ANYMETAL_INLINE constexpr void fill_range(T (&array)[N], int first, int last, Value value) {
  for (int i = first; i <= last; ++i) array[i] = value;
}

}  // namespace anymetal
