// What a body written for MLX expects to find declared. It leaves no name that MLX lacks, since a header could have it.
#include <metal_stdlib>
using namespace metal;

using float16_t = half;
using bfloat16_t = bfloat;

#define MLX_MTL_PRAGMA_UNROLL _Pragma("clang loop unroll(full)")

// Types

template <typename T>
struct Limits {
  static constexpr constant T finite_max = numeric_limits<T>::max();
  static constexpr constant T finite_min = numeric_limits<T>::min();
  static constexpr constant T max = finite_max;
  static constexpr constant T min = finite_min;
};

// MSL 3.1 has no derived classes, so each floating type spells its members out.
#define BODY_FLOAT_LIMITS(T)                                              \
  template <>                                                             \
  struct Limits<T> {                                                      \
    static constexpr constant T finite_max = numeric_limits<T>::max();    \
    static constexpr constant T finite_min = numeric_limits<T>::lowest(); \
    static constexpr constant T max = T(INFINITY);                        \
    static constexpr constant T min = T(-INFINITY);                       \
  }
BODY_FLOAT_LIMITS(float);
BODY_FLOAT_LIMITS(half);
BODY_FLOAT_LIMITS(bfloat);
#undef BODY_FLOAT_LIMITS

template <typename T>
struct WorkPerThread {
  static constexpr constant int n = 8 / sizeof(T);
};

template <bool First, typename A, typename B>
struct ConditionalType {
  using type = conditional_t<First, A, B>;
};

template <typename To, typename From>
inline To cast_to(From value) {
  return To(value);
}

inline ushort bfloat16_to_uint16(bfloat value) {
  return as_type<ushort>(value);
}

inline bfloat uint16_to_bfloat16(ushort bits) {
  return as_type<bfloat>(bits);
}

// Indexing. Each gives the offset of an element, in elements. A vector's x is the last axis and its y the one before;
// its z counts through all the others in row-major order.

template <typename Index = long>
inline Index elem_to_loc(Index position, const constant int* shape, const constant long* strides, int ndim) {
  Index offset = 0;
  while (ndim-- > 0 && position != 0) {
    const Index extent = Index(shape[ndim]);
    const Index outer = position / extent;
    offset += (position - outer * extent) * Index(strides[ndim]);
    position = outer;
  }
  return offset;
}

template <typename Index = long>
inline Index elem_to_loc_1(uint position, const constant long& stride) {
  return Index(position) * Index(stride);
}

template <typename Index = long>
inline Index elem_to_loc_2(uint2 position, const constant long* strides) {
  return elem_to_loc_1<Index>(position.y, strides[0]) + elem_to_loc_1<Index>(position.x, strides[1]);
}

template <typename Index = long>
inline Index elem_to_loc_3(uint3 position, const constant long* strides) {
  return elem_to_loc_1<Index>(position.z, strides[0]) +
         elem_to_loc_2<Index>(uint2(position.x, position.y), strides + 1);
}

template <typename Index = long>
inline Index elem_to_loc(uint3 position, const constant int* shape, const constant long* strides, int ndim) {
  if (ndim < 2) return elem_to_loc_1<Index>(position.x, strides[0]);
  return elem_to_loc<Index>(Index(position.z), shape, strides, ndim - 2) +
         elem_to_loc_2<Index>(uint2(position.x, position.y), strides + ndim - 2);
}

template <typename Index = long>
inline vec<Index, 2> elem_to_loc_2_nd(uint3 position, const constant int* shape, const constant long* a,
                                      const constant long* b, int ndim) {
  return vec<Index, 2>(elem_to_loc<Index>(position, shape, a, ndim), elem_to_loc<Index>(position, shape, b, ndim));
}

template <typename Index = long>
inline vec<Index, 3> elem_to_loc_3_nd(uint3 position, const constant int* shape, const constant long* a,
                                      const constant long* b, const constant long* c, int ndim) {
  return vec<Index, 3>(elem_to_loc_2_nd<Index>(position, shape, a, b, ndim),
                       elem_to_loc<Index>(position, shape, c, ndim));
}

// Arithmetic

template <typename A, typename B>
inline A ceildiv(A dividend, B divisor) {
  return (dividend + divisor - 1) / divisor;
}

inline float log1p(float x) {
  // Near zero, 1 + x drops the low bits of x, and a correction for them would not survive fast math. The series is
  // that of 2 atanh(s).
  if (!(metal::fabs(x) < 0.5f)) return metal::log(1.0f + x);
  const float s = x / (2.0f + x);
  const float t = s * s;
  const float tail = t * (1.0f / 3 + t * (1.0f / 5 + t * (1.0f / 7 + t * (1.0f / 9 + t * (1.0f / 11 + t / 13)))));
  return x - s * (x - 2.0f * tail);
}

inline bfloat log1p(bfloat x) {
  return bfloat(log1p(float(x)));
}

inline float hypot(float x, float y) {
  if (metal::isinf(x) || metal::isinf(y)) return INFINITY;
  // A power of two scales exactly, and keeps the squares in range.
  const float larger = metal::fmax(metal::fabs(x), metal::fabs(y));
  const float scale = larger > 0x1p50f ? 0x1p-70f : larger < 0x1p-50f ? 0x1p90f : 1.0f;
  x *= scale;
  y *= scale;
  return metal::precise::sqrt(x * x + y * y) / scale;
}

// Apple's library computes with a bfloat as a float, which does not convert back implicitly, and its lanes exchange
// no bfloat, bool or 64-bit integer.

// clang-format off
#define BODY_UNARY(f) inline bfloat f(bfloat x) { return bfloat(f(float(x))); }
// The templates keep a call with one float in float, where it would else be ambiguous.
#define BODY_BINARY(f) \
  inline bfloat f(bfloat x, bfloat y) { return bfloat(f(float(x), float(y))); } \
  template <typename T> inline enable_if_t<is_same_v<T, float>, T> f(bfloat x, T y) { return f(float(x), y); } \
  template <typename T> inline enable_if_t<is_same_v<T, float>, T> f(T x, bfloat y) { return f(x, float(y)); }
#define BODY_TERNARY(f) \
  template <typename T> inline enable_if_t<is_same_v<T, bfloat>, T> f(T x, T y, T z) { \
    return T(f(float(x), float(y), float(z))); \
  }
#define BODY_ORDER(f) \
  inline bfloat f(bfloat x, bfloat y, bfloat z) { return bfloat(f(float(x), float(y), float(z))); }
#define BODY_SHUFFLE(f) \
  inline bfloat f(bfloat x, ushort n) { return as_type<bfloat>(f(as_type<ushort>(x), n)); } \
  inline bool f(bool x, ushort n) { return f(uint(x), n) != 0; } \
  inline long f(long x, ushort n) { return as_type<long>(f(as_type<uint2>(x), n)); } \
  inline ulong f(ulong x, ushort n) { return as_type<ulong>(f(as_type<uint2>(x), n)); }
#define BODY_FILL(f) \
  inline bfloat f(bfloat x, bfloat fill, ushort n) { return bfloat(f(float(x), float(fill), n)); } \
  inline bfloat f(bfloat x, bfloat fill, ushort n, ushort m) { return bfloat(f(float(x), float(fill), n, m)); } \
  inline bool f(bool x, bool fill, ushort n) { return f(uint(x), uint(fill), n) != 0; } \
  inline long f(long x, long fill, ushort n) { return as_type<long>(f(as_type<uint2>(x), as_type<uint2>(fill), n)); } \
  inline ulong f(ulong x, ulong fill, ushort n) { return ulong(f(long(x), long(fill), n)); }

namespace metal {

BODY_UNARY(abs) BODY_UNARY(acos) BODY_UNARY(acosh) BODY_UNARY(asin) BODY_UNARY(asinh) BODY_UNARY(atan)
BODY_UNARY(atanh) BODY_UNARY(ceil) BODY_UNARY(cos) BODY_UNARY(cosh) BODY_UNARY(cospi) BODY_UNARY(exp)
BODY_UNARY(exp10) BODY_UNARY(exp2) BODY_UNARY(fabs) BODY_UNARY(floor) BODY_UNARY(fract) BODY_UNARY(log)
BODY_UNARY(log10) BODY_UNARY(log2) BODY_UNARY(rint) BODY_UNARY(round) BODY_UNARY(rsqrt) BODY_UNARY(sin)
BODY_UNARY(sinh) BODY_UNARY(sinpi) BODY_UNARY(sqrt) BODY_UNARY(tan) BODY_UNARY(tanh) BODY_UNARY(tanpi)
BODY_UNARY(trunc)

BODY_BINARY(atan2) BODY_BINARY(divide) BODY_BINARY(fdim) BODY_BINARY(fmax) BODY_BINARY(fmin) BODY_BINARY(fmod)
BODY_BINARY(max) BODY_BINARY(min) BODY_BINARY(pow) BODY_BINARY(powr)

BODY_TERNARY(fma) BODY_TERNARY(fmax3) BODY_TERNARY(fmedian3) BODY_TERNARY(fmin3)
BODY_ORDER(max3) BODY_ORDER(median3) BODY_ORDER(min3)

BODY_UNARY(simd_max) BODY_UNARY(simd_min) BODY_UNARY(simd_product) BODY_UNARY(simd_sum)
BODY_UNARY(simd_prefix_exclusive_product) BODY_UNARY(simd_prefix_exclusive_sum)
BODY_UNARY(simd_prefix_inclusive_product) BODY_UNARY(simd_prefix_inclusive_sum)

BODY_SHUFFLE(simd_broadcast) BODY_SHUFFLE(simd_shuffle) BODY_SHUFFLE(simd_shuffle_down) BODY_SHUFFLE(simd_shuffle_up)
BODY_SHUFFLE(simd_shuffle_rotate_down) BODY_SHUFFLE(simd_shuffle_rotate_up) BODY_SHUFFLE(simd_shuffle_xor)

BODY_FILL(simd_shuffle_and_fill_down) BODY_FILL(simd_shuffle_and_fill_up)

}  // namespace metal
// clang-format on

#undef BODY_UNARY
#undef BODY_BINARY
#undef BODY_TERNARY
#undef BODY_ORDER
#undef BODY_SHUFFLE
#undef BODY_FILL
