// <metal_relational>
#pragma once

#include "stdlib/math.h"

namespace msl::metal {

#define ANYMETAL_CLASSIFY(name, ...)   \
  ANYMETAL_INLINE bool name(float x) { \
    return __VA_ARGS__;                \
  }                                    \
  ANYMETAL_INLINE bool name(half x) {  \
    return name(float(x));             \
  }                                    \
  ANYMETAL_LIFT(name)
// These look at the bits, so that they still work under fast math.
ANYMETAL_CLASSIFY(isfinite, (as_type<uint>(x) & 0x7fffffffU) < 0x7f800000U)
ANYMETAL_CLASSIFY(isinf, (as_type<uint>(x) & 0x7fffffffU) == 0x7f800000U)
ANYMETAL_CLASSIFY(isnan, (as_type<uint>(x) & 0x7fffffffU) > 0x7f800000U)
ANYMETAL_CLASSIFY(signbit, as_type<int>(x) < 0)

// clang-format off
ANYMETAL_INLINE bool isnormal(float x) { return isfinite(x) && fabs(x) >= 0x1p-126F; }
ANYMETAL_INLINE bool isnormal(half x) { return isfinite(x) && fabs(x) >= 0x1p-14F; }
ANYMETAL_LIFT(isnormal)

template <class T> ANYMETAL_INLINE auto isunordered(T x, T y) { return isnan(x) || isnan(y); }
template <class T> ANYMETAL_INLINE auto isordered(T x, T y) { return !isunordered(x, y); }

ANYMETAL_INLINE constexpr bool all(bool x) { return x; }
ANYMETAL_INLINE constexpr bool any(bool x) { return x; }
// clang-format on

template <int N>
ANYMETAL_INLINE constexpr bool all(vec<bool, N> v) {
  return v.x && v.y && anymetal::component(v, N - 2) && anymetal::component(v, N - 1);
}

template <int N>
ANYMETAL_INLINE constexpr bool any(vec<bool, N> v) {
  return v.x || v.y || anymetal::component(v, N - 2) || anymetal::component(v, N - 1);
}

template <class A, class B, class C>
ANYMETAL_INLINE constexpr auto select(A if_false, B if_true, C condition) {
  if constexpr (anymetal::width<A> == 1 && anymetal::width<B> == 1 && anymetal::width<C> == 1) {
    using Result = conditional_t<is_same_v<A, B>, A, decltype(if_false + if_true)>;
    return condition ? Result(if_true) : Result(if_false);
  } else {
    using V = anymetal::Lifted<A, B>;
    const V no = if_false;
    const V yes = if_true;
    const vec<bool, anymetal::width<V>> choice = condition;
    return anymetal::generate<anymetal::Element<V>, anymetal::width<V>>([&](int i) {
      return anymetal::component(choice, i) ? anymetal::component(yes, i) : anymetal::component(no, i);
    });
  }
}

}  // namespace msl::metal
