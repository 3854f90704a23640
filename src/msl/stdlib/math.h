// <metal_math> and <metal_common>. A function of halves computes in float and rounds once.
#pragma once

#include "stdlib/exponentials_cpu.h"
#include "stdlib/integer.h"

#ifdef __CUDACC_RTC__
#define ANYMETAL_LIBM(name) ::name##f
#else
#define ANYMETAL_LIBM(name) __builtin_##name##f
#endif

#ifdef ANYMETAL_INLINE_EXPONENTIALS
#define ANYMETAL_EXPONENTIAL(name) anymetal::exponentials::name
#else
#define ANYMETAL_EXPONENTIAL ANYMETAL_LIBM
#endif

namespace anymetal::math {

#ifdef __CUDACC_RTC__
// clang-format off
ANYMETAL_INLINE float minimum(float x, float y) { return ::fminf(x, y); }
ANYMETAL_INLINE float maximum(float x, float y) { return ::fmaxf(x, y); }
ANYMETAL_INLINE float rsqrt(float x) { return ::rsqrtf(x); }
ANYMETAL_INLINE float exp10(float x) { return ::exp10f(x); }
ANYMETAL_INLINE float sinpi(float x) { return ::sinpif(x); }
ANYMETAL_INLINE float cospi(float x) { return ::cospif(x); }
// clang-format on
#else
// The C library's would be calls, which stop a loop from being vectorised.
ANYMETAL_INLINE float minimum(float x, float y) {
  return y < x || x != x ? y : x;
}
ANYMETAL_INLINE float maximum(float x, float y) {
  return y > x || x != x ? y : x;
}
ANYMETAL_INLINE float rsqrt(float x) {
  return 1 / __builtin_sqrtf(x);
}
ANYMETAL_INLINE float exp10(float x) {
  return __builtin_powf(10, x);
}

/// Reduces the argument before it multiplies by pi, so that the zeros are exact.
inline float sin_of_half_turns(double x) {
  const double nearest = __builtin_rint(x);
  const double sine = __builtin_sin((x - nearest) * 3.14159265358979323846);
  return __builtin_fmod(nearest, 2) == 0 ? sine : 0 - sine;
}
inline float sinpi(float x) {
  return sin_of_half_turns(x);
}
inline float cospi(float x) {
  return sin_of_half_turns(0.5 - __builtin_fabs(__builtin_fmod(x, 2)));
}
#endif

ANYMETAL_INLINE float clamp(float x, float low, float high) {
  return minimum(maximum(x, low), high);
}

ANYMETAL_INLINE float fract(float x, float below_one) {
  const float fraction = x - ANYMETAL_LIBM(floor)(x);
  return fraction > below_one ? below_one : fraction;
}

ANYMETAL_INLINE float smoothstep(float low, float high, float x) {
  const float t = clamp((x - low) / (high - low), 0, 1);
  return t * t * (3 - 2 * t);
}

/// Whether exp2(y * log2(x)) is a number.
ANYMETAL_INLINE bool has_real_power(float x, float y) {
  const float infinity = msl::__anymetal_infinity;
  if (y == 0) return x > 0 && x < infinity;
  return x == 1 ? y > -infinity && y < infinity : x >= 0;
}

/// Rounds once. Rounding a float's fused result again could land on the wrong side of a tie.
inline Half fused_multiply_add(Half x, Half y, Half z) {
  const float product = float(x) * float(y);  // Exact.
  const float sum = product + float(z);
  const float part = sum - product;
  const float error = (product - (sum - part)) + (float(z) - part);
  const int bits = bit_cast<int>(sum);
  if (!(error < 0 || error > 0) || (bits & 1) != 0) return sum;
  return bit_cast<float>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

}  // namespace anymetal::math

#ifdef __CUDACC_RTC__
namespace anymetal {
/// It flushes subnormal numbers, as Metal may. `__fdividef` takes three times as long to keep them.
ANYMETAL_INLINE float quick_quotient(float x, float y) {
  float quotient;
  asm("div.approx.ftz.f32 %0, %1, %2;" : "=f"(quotient) : "f"(x), "f"(y));
  return quotient;
}
}  // namespace anymetal
#endif

namespace msl::metal {

// Apple's overloads for vectors are plain functions. Like them, this wins over a user's `template <class T> T f(T)`.
#define ANYMETAL_OF_VECTORS(name, parameters, ...)                                               \
  template <class T, int N, anymetal::Require<anymetal::is_one_of<T, float, half>> = 0>          \
  ANYMETAL_INLINE vec<T, N> name parameters {                                                    \
    return anymetal::zip<T, N>([](auto... scalars) { return (name)(scalars...); }, __VA_ARGS__); \
  }
#define ANYMETAL_MATH_1(name, ...)            \
  ANYMETAL_INLINE float name(float x) {       \
    return __VA_ARGS__;                       \
  }                                           \
  ANYMETAL_INLINE half name(half x) {         \
    return name(float(x));                    \
  }                                           \
  ANYMETAL_OF_VECTORS(name, (vec<T, N> x), x) \
  ANYMETAL_LIFT(name)
#define ANYMETAL_MATH_2(name, ...)                            \
  ANYMETAL_INLINE float name(float x, float y) {              \
    return __VA_ARGS__;                                       \
  }                                                           \
  ANYMETAL_INLINE half name(half x, half y) {                 \
    return name(float(x), float(y));                          \
  }                                                           \
  ANYMETAL_OF_VECTORS(name, (vec<T, N> x, vec<T, N> y), x, y) \
  ANYMETAL_LIFT(name)
#define ANYMETAL_MATH_3(name, ...)                                            \
  ANYMETAL_INLINE float name(float x, float y, float z) {                     \
    return __VA_ARGS__;                                                       \
  }                                                                           \
  ANYMETAL_INLINE half name(half x, half y, half z) {                         \
    return name(float(x), float(y), float(z));                                \
  }                                                                           \
  ANYMETAL_OF_VECTORS(name, (vec<T, N> x, vec<T, N> y, vec<T, N> z), x, y, z) \
  ANYMETAL_LIFT(name)
#define ANYMETAL_LIBM_1(name) ANYMETAL_MATH_1(name, ANYMETAL_LIBM(name)(x))
#define ANYMETAL_LIBM_2(name) ANYMETAL_MATH_2(name, ANYMETAL_LIBM(name)(x, y))

ANYMETAL_LIBM_1(acos)
ANYMETAL_LIBM_1(acosh)
ANYMETAL_LIBM_1(asin)
ANYMETAL_LIBM_1(asinh)
ANYMETAL_LIBM_1(atan)
ANYMETAL_LIBM_1(atanh)
ANYMETAL_LIBM_1(ceil)
ANYMETAL_LIBM_1(cos)
ANYMETAL_LIBM_1(cosh)
ANYMETAL_LIBM_1(fabs)
ANYMETAL_LIBM_1(floor)
ANYMETAL_LIBM_1(log10)
ANYMETAL_LIBM_1(log2)
ANYMETAL_LIBM_1(rint)
ANYMETAL_LIBM_1(round)
ANYMETAL_LIBM_1(sin)
ANYMETAL_LIBM_1(sinh)
ANYMETAL_LIBM_1(sqrt)
ANYMETAL_LIBM_1(tan)
ANYMETAL_LIBM_1(trunc)
ANYMETAL_LIBM_2(atan2)
ANYMETAL_LIBM_2(copysign)
ANYMETAL_LIBM_2(fdim)
ANYMETAL_LIBM_2(fmod)
ANYMETAL_LIBM_2(pow)
ANYMETAL_MATH_1(abs, fabs(x))
ANYMETAL_MATH_1(cospi, anymetal::math::cospi(x))
ANYMETAL_MATH_1(exp, ANYMETAL_EXPONENTIAL(exp)(x))
ANYMETAL_MATH_1(exp2, ANYMETAL_EXPONENTIAL(exp2)(x))
ANYMETAL_MATH_1(log, ANYMETAL_EXPONENTIAL(log)(x))
ANYMETAL_MATH_1(tanh, ANYMETAL_EXPONENTIAL(tanh)(x))
ANYMETAL_MATH_1(exp10, anymetal::math::exp10(x))
ANYMETAL_MATH_1(rsqrt, anymetal::math::rsqrt(x))
ANYMETAL_MATH_1(saturate, anymetal::math::clamp(x, 0, 1))
ANYMETAL_MATH_1(sign, x > 0 ? 1.0F : x < 0 ? -1.0F : x == 0 ? x : 0.0F)
ANYMETAL_MATH_1(sinpi, anymetal::math::sinpi(x))
ANYMETAL_MATH_1(tanpi, sinpi(x) / cospi(x))
ANYMETAL_MATH_2(divide, x / y)
ANYMETAL_MATH_2(fmax, anymetal::math::maximum(x, y))
ANYMETAL_MATH_2(fmin, anymetal::math::minimum(x, y))
ANYMETAL_MATH_2(max, fmax(x, y))
ANYMETAL_MATH_2(min, fmin(x, y))
ANYMETAL_MATH_2(powr, anymetal::math::has_real_power(x, y) ? pow(x, y) : __anymetal_nan)
ANYMETAL_MATH_2(step, y < x ? 0.0F : 1.0F)
ANYMETAL_MATH_3(clamp, anymetal::math::clamp(x, y, z))
ANYMETAL_MATH_3(fmax3, fmax(fmax(x, y), z))
ANYMETAL_MATH_3(fmedian3, fmax(fmin(x, y), fmin(fmax(x, y), z)))
ANYMETAL_MATH_3(fmin3, fmin(fmin(x, y), z))
ANYMETAL_MATH_3(mix, x + (y - x) * z)
ANYMETAL_MATH_3(smoothstep, anymetal::math::smoothstep(x, y, z))

// clang-format off
ANYMETAL_INLINE float fma(float x, float y, float z) { return ANYMETAL_LIBM(fma)(x, y, z); }
ANYMETAL_INLINE half fma(half x, half y, half z) { return anymetal::math::fused_multiply_add(x, y, z); }
ANYMETAL_LIFT(fma)

ANYMETAL_INLINE float fract(float x) { return anymetal::math::fract(x, 0x1.fffffep-1F); }
ANYMETAL_INLINE half fract(half x) { return anymetal::math::fract(x, 0x1.ffcp-1F); }
ANYMETAL_LIFT(fract)

ANYMETAL_INLINE int ilogb(float x) { return x == 0 || x != x ? anymetal::lowest<int> : ANYMETAL_LIBM(ilogb)(x); }
ANYMETAL_INLINE int ilogb(half x) { return ilogb(float(x)); }
ANYMETAL_LIFT(ilogb)

ANYMETAL_INLINE float nextafter(float x, float y) { return ANYMETAL_LIBM(nextafter)(x, y); }
inline half nextafter(half x, half y) {
  if (!(x < y || x > y)) return x == y ? y : x + y;
  if (x == 0) return copysign(as_type<half>(ushort(1)), y);
  return as_type<half>(ushort((x < y) == (x > 0) ? x.bits + 1 : x.bits - 1));
}
ANYMETAL_LIFT(nextafter)

template <class T> ANYMETAL_INLINE constexpr T max3(T x, T y, T z) { return max(max(x, y), z); }
template <class T> ANYMETAL_INLINE constexpr T min3(T x, T y, T z) { return min(min(x, y), z); }
template <class T> ANYMETAL_INLINE constexpr T median3(T x, T y, T z) { return max(min(x, y), min(max(x, y), z)); }

ANYMETAL_INLINE float ldexp(float x, int k) { return ANYMETAL_LIBM(ldexp)(x, k); }
ANYMETAL_INLINE half ldexp(half x, int k) { return ldexp(float(x), k); }
ANYMETAL_INLINE float frexp(float x, int& exponent) { return ANYMETAL_LIBM(frexp)(x, &exponent); }
ANYMETAL_INLINE half frexp(half x, int& exponent) { return frexp(float(x), exponent); }
// clang-format on

template <class T, int N>
ANYMETAL_INLINE vec<T, N> ldexp(vec<T, N> x, anymetal::Unpacked<vec<int, N>> k) {
  return anymetal::generate<T, N>([&](int i) { return ldexp(x[i], k[i]); });
}

template <class T, int N>
ANYMETAL_INLINE vec<T, N> frexp(vec<T, N> x, vec<int, N>& exponent) {
  return anymetal::generate<T, N>([&](int i) { return frexp(x[i], exponent[i]); });
}

template <class T>
ANYMETAL_INLINE T modf(anymetal::Unpacked<T> x, T& whole) {
  whole = trunc(x);
  using Scalar = anymetal::Element<T>;
  return anymetal::map<T>([](Scalar a, Scalar b) { return copysign(a == b ? Scalar(0) : a - b, a); }, x, whole);
}

template <class T>
ANYMETAL_INLINE T sincos(anymetal::Unpacked<T> x, T& cosine) {
  cosine = cos(x);
  return sin(x);
}

// A source may add overloads to these namespaces, which would hide whatever only the using-directive finds.
// clang-format off
#define ANYMETAL_ALWAYS_PRECISE \
  metal::abs, metal::acos, metal::acosh, metal::asin, metal::asinh, metal::atan, metal::atan2, metal::atanh, \
  metal::ceil, metal::clamp, metal::copysign, metal::cosh, metal::cospi, metal::exp2, metal::fabs, metal::fdim, \
  metal::floor, metal::fma, metal::fmax, metal::fmax3, metal::fmedian3, metal::fmin, metal::fmin3, metal::fmod, \
  metal::fract, metal::frexp, metal::ilogb, metal::ldexp, metal::max, metal::max3, metal::median3, metal::min, \
  metal::min3, metal::mix, metal::modf, metal::nextafter, metal::pow, metal::powr, metal::rint, metal::round, \
  metal::rsqrt, metal::saturate, metal::sign, metal::sincos, metal::sinh, metal::sinpi, metal::smoothstep, \
  metal::sqrt, metal::step, metal::tan, metal::tanh, metal::tanpi, metal::trunc
#define ANYMETAL_APPROXIMABLE \
  metal::cos, metal::exp, metal::exp10, metal::log, metal::log10, metal::log2, metal::sin, metal::divide
// clang-format on

namespace precise {
using namespace metal;
using ANYMETAL_ALWAYS_PRECISE, ANYMETAL_APPROXIMABLE;
}  // namespace precise

namespace fast {
using namespace metal;
using ANYMETAL_ALWAYS_PRECISE;
#ifdef __CUDACC_RTC__
ANYMETAL_MATH_1(cos, __cosf(x))
ANYMETAL_MATH_1(exp, __expf(x))
ANYMETAL_MATH_1(exp10, __exp10f(x))
ANYMETAL_MATH_1(log, __logf(x))
ANYMETAL_MATH_1(log10, __log10f(x))
ANYMETAL_MATH_1(log2, __log2f(x))
ANYMETAL_MATH_1(sin, __sinf(x))
ANYMETAL_MATH_2(divide, anymetal::quick_quotient(x, y))
#else
using ANYMETAL_APPROXIMABLE;
#endif
}  // namespace fast

}  // namespace msl::metal
