// The math, integer, relational, geometric and pack functions. They are overloads and no templates, as in the
// specification, which is what makes min(int, uint) ambiguous. Only the relational ones take a bfloat.
#pragma once

#include "vectors.h"

// clang-format off
#define __MSL_VECTOR_SIZES(X, T) X(T##2, T, 2) X(T##3, T, 3) X(T##4, T, 4)
#define __MSL_SIZES(X, T) X(T, T, 1) __MSL_VECTOR_SIZES(X, T)

#define __MSL_ORDERING(V) \
  V abs(V), min(V, V), max(V, V), clamp(V, V, V), min3(V, V, V), max3(V, V, V), median3(V, V, V);

#define __MSL_MATH(V, T, N) \
  __MSL_ORDERING(V) \
  V acos(V), acosh(V), asin(V), asinh(V), atan(V), atanh(V), ceil(V), cos(V), cosh(V), cospi(V), exp(V), exp2(V), \
    exp10(V), fabs(V), floor(V), fract(V), log(V), log2(V), log10(V), rint(V), round(V), rsqrt(V), saturate(V), \
    sign(V), sin(V), sinh(V), sinpi(V), sqrt(V), tan(V), tanh(V), tanpi(V), trunc(V); \
  V atan2(V, V), copysign(V, V), divide(V, V), fdim(V, V), fmax(V, V), fmin(V, V), fmod(V, V), nextafter(V, V), \
    pow(V, V), powr(V, V), step(V, V); \
  V fma(V, V, V), fmax3(V, V, V), fmedian3(V, V, V), fmin3(V, V, V), mix(V, V, V), smoothstep(V, V, V); \
  V frexp(V, __msl_thread __msl::sized<int, N>&), ldexp(V, __msl::sized<int, N>), modf(V, __msl_thread V&), \
    sincos(V, __msl_thread V&); \
  __msl::sized<int, N> ilogb(V);

#define __MSL_GEOMETRY(V, T, N) \
  T dot(V, V), distance(V, V), distance_squared(V, V), length(V), length_squared(V); \
  V normalize(V), faceforward(V, V, V), reflect(V, V), refract(V, V, T);

#define __MSL_SELECT(V, T, N) V select(V, V, __msl::sized<bool, N>);

#define __MSL_RELATIONAL(V, T, N) \
  __MSL_SELECT(V, T, N) \
  __msl::sized<bool, N> isfinite(V), isinf(V), isnan(V), isnormal(V), signbit(V), isordered(V, V), isunordered(V, V);

#define __MSL_INTEGER(V, T, N) \
  __MSL_ORDERING(V) \
  __MSL_SELECT(V, T, N) \
  V clz(V), ctz(V), popcount(V), reverse_bits(V), addsat(V, V), subsat(V, V), hadd(V, V), rhadd(V, V), mulhi(V, V), \
    rotate(V, V), madhi(V, V, V), madsat(V, V, V), extract_bits(V, uint, uint), insert_bits(V, V, uint, uint); \
  __msl::sized<__make_unsigned(T), N> absdiff(V, V);

#define __MSL_24_BITS(V, T, N) V mul24(V, V), mad24(V, V, V);
#define __MSL_LOGICAL(V, T, N) __MSL_SELECT(V, T, N) bool all(V), any(V);

#define __MSL_PACK(format, N, Packed) \
  Packed pack_float_to_##format(float##N), pack_half_to_##format(half##N); \
  float##N unpack_##format##_to_float(Packed); \
  half##N unpack_##format##_to_half(Packed);

namespace metal {

__MSL_SIZES(__MSL_MATH, half) __MSL_SIZES(__MSL_MATH, float)
__MSL_VECTOR_SIZES(__MSL_GEOMETRY, half) __MSL_VECTOR_SIZES(__MSL_GEOMETRY, float)
half3 cross(half3, half3);
float3 cross(float3, float3);

// A bfloat converts to float, where C++ would find the integer overloads just as good.
template <class T, class... More>
using __float_for_bfloats = __msl::when<(__is_same(T, bfloat) && ... && __is_same(More, bfloat)), float>;
template <class T> __float_for_bfloats<T> abs(T);
template <class A, class B> __float_for_bfloats<A, B> min(A, B);
template <class A, class B> __float_for_bfloats<A, B> max(A, B);
template <class A, class B, class C> __float_for_bfloats<A, B, C> clamp(A, B, C);

namespace fast { __MSL_SIZES(__MSL_MATH, float) __MSL_VECTOR_SIZES(__MSL_GEOMETRY, float) }
namespace precise { __MSL_SIZES(__MSL_MATH, float) __MSL_VECTOR_SIZES(__MSL_GEOMETRY, float) }

__MSL_SIZES(__MSL_RELATIONAL, half) __MSL_SIZES(__MSL_RELATIONAL, bfloat) __MSL_SIZES(__MSL_RELATIONAL, float)
__MSL_SIZES(__MSL_LOGICAL, bool)

__MSL_SIZES(__MSL_INTEGER, char) __MSL_SIZES(__MSL_INTEGER, uchar) __MSL_SIZES(__MSL_INTEGER, short)
__MSL_SIZES(__MSL_INTEGER, ushort) __MSL_SIZES(__MSL_INTEGER, int) __MSL_SIZES(__MSL_INTEGER, uint)
__MSL_SIZES(__MSL_INTEGER, long) __MSL_SIZES(__MSL_INTEGER, ulong)
__MSL_SIZES(__MSL_24_BITS, int) __MSL_SIZES(__MSL_24_BITS, uint)

__MSL_PACK(unorm4x8, 4, uint) __MSL_PACK(snorm4x8, 4, uint) __MSL_PACK(unorm2x16, 2, uint)
__MSL_PACK(snorm2x16, 2, uint) __MSL_PACK(unorm10a2, 4, uint) __MSL_PACK(unorm565, 3, ushort)

}  // namespace metal
// clang-format on
