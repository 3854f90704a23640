// The library's type traits and numeric limits.
#pragma once

#include "vectors.h"

namespace metal {

template <class T, T Value>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = Value;
  constexpr operator T() const { return Value; }
  constexpr T operator()() const { return Value; }
};
template <bool Value>
using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <bool Condition, class T = void>
struct enable_if : __msl::only_if<Condition, T> {};
template <bool Condition, class T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <bool Condition, class A, class B>
struct conditional {
  using type = A;
};
template <class A, class B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool Condition, class A, class B>
using conditional_t = typename conditional<Condition, A, B>::type;

template <class T>
T declval();

#define __MSL_PREDICATE(name, ...)             \
  template <class T>                           \
  struct name : bool_constant<__VA_ARGS__> {}; \
  template <class T>                           \
  constexpr bool name##_v = name<T>::value;
#define __MSL_RELATION(name, ...)              \
  template <class A, class B>                  \
  struct name : bool_constant<__VA_ARGS__> {}; \
  template <class A, class B>                  \
  constexpr bool name##_v = name<A, B>::value;
#define __MSL_TRANSFORM(name, ...) \
  template <class T>               \
  struct name {                    \
    using type = __VA_ARGS__;      \
  };                               \
  template <class T>               \
  using name##_t = typename name<T>::type;
#define __MSL_ELEMENT __msl::scalar_of<__msl::plain<T>>

__MSL_PREDICATE(is_integral, __is_integral(__MSL_ELEMENT))
__MSL_PREDICATE(is_floating_point, __is_floating_point(__MSL_ELEMENT))
__MSL_PREDICATE(is_arithmetic, __is_arithmetic(__MSL_ELEMENT))
__MSL_PREDICATE(is_signed, __is_signed(__MSL_ELEMENT))
__MSL_PREDICATE(is_unsigned, __is_unsigned(__MSL_ELEMENT))
__MSL_PREDICATE(is_scalar, __is_scalar(T))
__MSL_PREDICATE(is_void, __is_void(T))
__MSL_PREDICATE(is_enum, __is_enum(T))
__MSL_PREDICATE(is_const, __is_const(T))
__MSL_PREDICATE(is_pointer, __is_pointer(T))
__MSL_PREDICATE(is_reference, __is_reference(T))
__MSL_PREDICATE(is_array, __is_array(T))
// OpenCL puts `__private` in the type of every local variable.
__MSL_RELATION(is_same, __is_same(A, B) || __is_same(A, __private __msl::plain<B>) && __is_same(B, __msl::plain<B>) ||
                            __is_same(B, __private __msl::plain<A>) && __is_same(A, __msl::plain<A>))
__MSL_RELATION(is_convertible, __is_convertible(A, B) && !(__is_same(B, bfloat) && __msl::is_one_of<A, half, float>))
__MSL_TRANSFORM(remove_const, __remove_const(T))
__MSL_TRANSFORM(remove_volatile, __remove_volatile(T))
__MSL_TRANSFORM(remove_cv, __remove_cv(T))
__MSL_TRANSFORM(remove_reference, __remove_reference_t(T))
__MSL_TRANSFORM(remove_pointer, __remove_pointer(T))
__MSL_TRANSFORM(remove_extent, __remove_extent(T))
__MSL_TRANSFORM(remove_addrspace, typename __msl::spaceless<T>::type)
__MSL_TRANSFORM(make_signed, __msl::sized<__make_signed(__MSL_ELEMENT), __msl::size_of<T>>)
__MSL_TRANSFORM(make_unsigned, __msl::sized<__make_unsigned(__MSL_ELEMENT), __msl::size_of<T>>)

template <class T>
struct numeric_limits {
  static constexpr bool is_specialized = __is_arithmetic(T);
  static constexpr bool is_integer = __is_integral(T);
  static constexpr bool is_signed = __is_signed(T);
  static constexpr bool has_infinity = __is_floating_point(T);
  static constexpr bool has_quiet_NaN = has_infinity;
  static constexpr int digits = __is_same(T, float)    ? 24
                                : __is_same(T, half)   ? 11
                                : __is_same(T, bfloat) ? 8
                                : __is_same(T, bool)   ? 1
                                                       : 8 * sizeof(T) - is_signed;

  // The values of floating-point limits cannot decide whether a kernel compiles, so they are left as zero.
  static constexpr T max() {
    if constexpr (is_integer) return T(~0UL >> (64 - digits));
    return T();
  }
  static constexpr T min() {
    if constexpr (is_integer && is_signed) return T(-max() - 1);
    return T();
  }
  static constexpr T lowest() { return min(); }
  static constexpr T epsilon() { return T(); }
  static constexpr T round_error() { return T(); }
  static constexpr T infinity() { return T(); }
  static constexpr T quiet_NaN() { return T(); }
  static constexpr T signaling_NaN() { return T(); }
  static constexpr T denorm_min() { return T(); }
};

}  // namespace metal
