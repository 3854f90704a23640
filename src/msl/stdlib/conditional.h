// A `half` converts to and from every other number, so C++ finds no type for `c ? h : 0`. The translator writes
//
//   (Chosen{}, c ? (Choice{}, a) : (Choice{}, b))
//
// The comma is overloaded for 16-bit floats alone, so any other operand keeps its type and its value category.
#pragma once

#include "stdlib/float16.h"

namespace anymetal {

struct Choice {};
struct Chosen {};

/// An operand of `?:` that converts one way only: integers give way to it, and it gives way to float and to vectors.
template <class H>
struct Float16Arm {
  H value;

  template <class T, Require<acts_as_integer<T> || is_same_v<T, H>> = 0>
  ANYMETAL_INLINE constexpr Float16Arm(T number) : value(number) {}

  template <class T, Require<is_same_v<T, float> || (!is_number<T> && is_convertible<H, T>)> = 0>
  ANYMETAL_INLINE constexpr operator T() const {
    return value;
  }
};

template <class Format>
ANYMETAL_INLINE constexpr Float16Arm<types::Float16<Format>> operator,(Choice, types::Float16<Format> value) {
  return value;
}

/// Constant, so that a write to the copy fails to compile.
template <class H>
ANYMETAL_INLINE constexpr const H operator,(Chosen, Float16Arm<H> arm) {
  return arm.value;
}

}  // namespace anymetal
