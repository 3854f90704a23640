// The private builtins of Apple's compiler with which kernels extend the library, as MLX does for bfloat. Each is the
// function of the same name. Those of math take a last argument for the mode, and are precise here.
#pragma once

#include "stdlib/simdgroup.h"

namespace msl {

constexpr int __METAL_PRECISE_MATH__ = 0;
constexpr int __METAL_FAST_MATH__ = 1;
constexpr int __METAL_MAYBE_FAST_MATH__ = 2;

// clang-format off
#define ANYMETAL_BUILTIN_1(name) \
  template <class T> ANYMETAL_INLINE auto __metal_##name(T x, int = 0) { return metal::name(x); }
#define ANYMETAL_BUILTIN_2(name) \
  template <class T, class U> ANYMETAL_INLINE auto __metal_##name(T x, U y, int = 0) { return metal::name(x, y); }
#define ANYMETAL_BUILTIN_3(name) \
  template <class T> ANYMETAL_INLINE auto __metal_##name(T x, T y, T z, int = 0) { return metal::name(x, y, z); }
#define ANYMETAL_SIMD_BUILTIN(name) \
  template <class... A> ANYMETAL_INLINE auto __metal_simd_##name(A... all) { return metal::simd_##name(all...); }

ANYMETAL_BUILTIN_1(acos) ANYMETAL_BUILTIN_1(acosh) ANYMETAL_BUILTIN_1(asin) ANYMETAL_BUILTIN_1(asinh)
ANYMETAL_BUILTIN_1(atan) ANYMETAL_BUILTIN_1(atanh) ANYMETAL_BUILTIN_1(ceil) ANYMETAL_BUILTIN_1(cos)
ANYMETAL_BUILTIN_1(cosh) ANYMETAL_BUILTIN_1(cospi) ANYMETAL_BUILTIN_1(exp) ANYMETAL_BUILTIN_1(exp10)
ANYMETAL_BUILTIN_1(exp2) ANYMETAL_BUILTIN_1(fabs) ANYMETAL_BUILTIN_1(floor) ANYMETAL_BUILTIN_1(fract)
ANYMETAL_BUILTIN_1(log) ANYMETAL_BUILTIN_1(log10) ANYMETAL_BUILTIN_1(log2) ANYMETAL_BUILTIN_1(rint)
ANYMETAL_BUILTIN_1(round) ANYMETAL_BUILTIN_1(rsqrt) ANYMETAL_BUILTIN_1(sin) ANYMETAL_BUILTIN_1(sinh)
ANYMETAL_BUILTIN_1(sinpi) ANYMETAL_BUILTIN_1(sqrt) ANYMETAL_BUILTIN_1(tan) ANYMETAL_BUILTIN_1(tanh)
ANYMETAL_BUILTIN_1(tanpi) ANYMETAL_BUILTIN_1(trunc) ANYMETAL_BUILTIN_1(saturate)
ANYMETAL_BUILTIN_2(atan2) ANYMETAL_BUILTIN_2(copysign) ANYMETAL_BUILTIN_2(divide) ANYMETAL_BUILTIN_2(fmax)
ANYMETAL_BUILTIN_2(fmin) ANYMETAL_BUILTIN_2(fmod) ANYMETAL_BUILTIN_2(ldexp) ANYMETAL_BUILTIN_2(pow)
ANYMETAL_BUILTIN_2(powr) ANYMETAL_BUILTIN_2(nextafter)
ANYMETAL_BUILTIN_3(fmax3) ANYMETAL_BUILTIN_3(fmedian3) ANYMETAL_BUILTIN_3(fmin3) ANYMETAL_BUILTIN_3(clamp)
ANYMETAL_BUILTIN_3(fma)

ANYMETAL_SIMD_BUILTIN(broadcast) ANYMETAL_SIMD_BUILTIN(broadcast_first) ANYMETAL_SIMD_BUILTIN(max)
ANYMETAL_SIMD_BUILTIN(min) ANYMETAL_SIMD_BUILTIN(sum) ANYMETAL_SIMD_BUILTIN(product)
ANYMETAL_SIMD_BUILTIN(prefix_exclusive_product)
ANYMETAL_SIMD_BUILTIN(prefix_exclusive_sum) ANYMETAL_SIMD_BUILTIN(prefix_inclusive_product)
ANYMETAL_SIMD_BUILTIN(prefix_inclusive_sum) ANYMETAL_SIMD_BUILTIN(shuffle)
ANYMETAL_SIMD_BUILTIN(shuffle_and_fill_down) ANYMETAL_SIMD_BUILTIN(shuffle_and_fill_up)
ANYMETAL_SIMD_BUILTIN(shuffle_down) ANYMETAL_SIMD_BUILTIN(shuffle_rotate_down)
ANYMETAL_SIMD_BUILTIN(shuffle_rotate_up) ANYMETAL_SIMD_BUILTIN(shuffle_up) ANYMETAL_SIMD_BUILTIN(shuffle_xor)

template <class T> ANYMETAL_INLINE T __metal_simd_and(T x) { return metal::simd_and(x); }
template <class T> ANYMETAL_INLINE T __metal_simd_or(T x) { return metal::simd_or(x); }
template <class T> ANYMETAL_INLINE T __metal_simd_xor(T x) { return metal::simd_xor(x); }
template <class T> ANYMETAL_INLINE T __metal_frexp(T x, int* exponent) { return metal::frexp(x, *exponent); }
template <class T> constexpr T __metal_get_simdgroup_size(T) { return 32; }
template <class T> ANYMETAL_INLINE T __metal_get_thread_index_in_simdgroup(T) { return anymetal::lanes::index(); }
// clang-format on

#ifdef __CUDACC_RTC__
// NVRTC lacks these of clang's.
constexpr int __builtin_popcount(unsigned x) {
  int count = 0;
  for (; x != 0; x &= x - 1) ++count;
  return count;
}

constexpr int __builtin_ctz(unsigned x) {
  return __builtin_popcount(~x & (x - 1));
}

constexpr int __builtin_clz(unsigned x) {
  int count = 32;
  for (; x != 0; x >>= 1) --count;
  return count;
}
#endif

}  // namespace msl
