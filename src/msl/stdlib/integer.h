// <metal_integer>. Its `abs`, `min`, `max` and `clamp` reach vectors through math.h, which adds the floating ones.
#pragma once

#include "stdlib/types.h"

namespace anymetal {

template <class T>
constexpr int bit_width = 8 * sizeof(T);

template <class T>
ANYMETAL_INLINE constexpr unsigned long zero_extend(T x) {
  return static_cast<UnsignedOfSize<sizeof(T)>>(x);
}

template <class T>
ANYMETAL_INLINE int count_ones(T x) {
#ifdef __CUDACC_RTC__
  return sizeof(T) == 8 ? __popcll(x) : __popc(zero_extend(x));
#else
  return __builtin_popcountl(zero_extend(x));
#endif
}

template <class T>
ANYMETAL_INLINE int leading_zeros(T x) {
#ifdef __CUDACC_RTC__
  return sizeof(T) == 8 ? __clzll(x) : __clz(zero_extend(x)) - (32 - bit_width<T>);
#else
  return x == 0 ? bit_width<T> : __builtin_clzl(zero_extend(x)) - (64 - bit_width<T>);
#endif
}

template <class T>
ANYMETAL_INLINE T reversed(T x) {
#ifdef __CUDACC_RTC__
  return sizeof(T) == 8 ? __brevll(x) : __brev(x) >> ((32 - bit_width<T>)&31);
#else
  unsigned long bits = __builtin_bswap64(x);
  bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
  bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
  bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
  return bits >> (64 - bit_width<T>);
#endif
}

template <class T>
ANYMETAL_INLINE T high_product(T x, T y) {
  if constexpr (sizeof(T) < 8) {
    return (static_cast<conditional_t<is_signed_integer<T>, long, unsigned long>>(x) * y) >> bit_width<T>;
  } else {
#ifdef __CUDACC_RTC__
    return is_signed_integer<T> ? __mul64hi(x, y) : __umul64hi(x, y);
#else
    return (static_cast<conditional_t<is_signed_integer<T>, __int128, unsigned __int128>>(x) * y) >> 64;
#endif
  }
}

template <class T>
constexpr T highest = static_cast<T>(~0UL >> (64 - bit_width<T> + is_signed_integer<T>));
template <class T>
constexpr T lowest = static_cast<T>(~highest<T>);

template <class T>
ANYMETAL_INLINE constexpr T saturating_sum(T x, T y) {
  if (y > 0) return x > highest<T> - y ? highest<T> : x + y;
  return x < lowest<T> - y ? lowest<T> : x + y;
}

template <class T>
ANYMETAL_INLINE constexpr T saturating_difference(T x, T y) {
  if (y > 0) return x < lowest<T> + y ? lowest<T> : x - y;
  return x > highest<T> + y ? highest<T> : x - y;
}

template <class T>
ANYMETAL_INLINE T saturating_product_sum(T x, T y, T z) {
  const unsigned long product = zero_extend(static_cast<T>(zero_extend(x) * zero_extend(y)));
  const T low = product + zero_extend(z);
  const T high = zero_extend(high_product(x, y)) + (zero_extend(low) < product) - (z < 0);
  if (high == static_cast<T>(low < 0 ? -1 : 0)) return low;
  return high < 0 ? lowest<T> : highest<T>;
}

template <class T>
ANYMETAL_INLINE constexpr T rotated(T x, T count) {
  return zero_extend(x) << shift_count<T>(count) | zero_extend(x) >> shift_count<T>(-zero_extend(count));
}

/// A vector of integers, unpacked, or an integer.
template <class T>
using Integers = enable_if_t<is_integer<Element<T>>, Unpacked<T>>;

}  // namespace anymetal

namespace msl::metal {

// These are plain overloads, as Apple's are, so that a call that is ambiguous there is ambiguous here.
#define ANYMETAL_INTEGER_OVERLOADS(T)                     \
  ANYMETAL_INLINE constexpr T abs(T x) {                  \
    return x < 0 ? 0UL - x : x;                           \
  }                                                       \
  ANYMETAL_INLINE constexpr T min(T x, T y) {             \
    return y < x ? y : x;                                 \
  }                                                       \
  ANYMETAL_INLINE constexpr T max(T x, T y) {             \
    return x < y ? y : x;                                 \
  }                                                       \
  ANYMETAL_INLINE constexpr T clamp(T x, T low, T high) { \
    return min(max(x, low), high);                        \
  }
ANYMETAL_INTEGER_OVERLOADS(anymetal::Char)
ANYMETAL_INTEGER_OVERLOADS(uchar)
ANYMETAL_INTEGER_OVERLOADS(short)
ANYMETAL_INTEGER_OVERLOADS(ushort)
ANYMETAL_INTEGER_OVERLOADS(int)
ANYMETAL_INTEGER_OVERLOADS(uint)
ANYMETAL_INTEGER_OVERLOADS(long)
ANYMETAL_INTEGER_OVERLOADS(ulong)

// The first argument decides the type. `T` is that of one component.
#define ANYMETAL_INTEGER_FUNCTION(name, parameters, ...)                            \
  template <class First, class... Rest, class V = anymetal::Integers<First>>        \
  ANYMETAL_INLINE auto name(First first, Rest... rest) {                            \
    using T = anymetal::Element<V>;                                                 \
    return anymetal::map<V>([] parameters { return __VA_ARGS__; }, first, rest...); \
  }
// clang-format off
ANYMETAL_INTEGER_FUNCTION(popcount, (T x), T(anymetal::count_ones(x)))
ANYMETAL_INTEGER_FUNCTION(clz, (T x), T(anymetal::leading_zeros(x)))
ANYMETAL_INTEGER_FUNCTION(ctz, (T x), T(anymetal::count_ones(T(~x & (ulong(x) - 1)))))
ANYMETAL_INTEGER_FUNCTION(reverse_bits, (T x), anymetal::reversed(x))
ANYMETAL_INTEGER_FUNCTION(rotate, (T x, T count), anymetal::rotated(x, count))
ANYMETAL_INTEGER_FUNCTION(absdiff, (T x, T y), make_unsigned_t<T>(ulong(max(x, y)) - ulong(min(x, y))))
ANYMETAL_INTEGER_FUNCTION(addsat, (T x, T y), anymetal::saturating_sum(x, y))
ANYMETAL_INTEGER_FUNCTION(subsat, (T x, T y), anymetal::saturating_difference(x, y))
ANYMETAL_INTEGER_FUNCTION(madsat, (T x, T y, T z), anymetal::saturating_product_sum(x, y, z))
ANYMETAL_INTEGER_FUNCTION(hadd, (T x, T y), T((x >> 1) + (y >> 1) + (x & y & 1)))
ANYMETAL_INTEGER_FUNCTION(rhadd, (T x, T y), T((x >> 1) + (y >> 1) + ((x | y) & 1)))
ANYMETAL_INTEGER_FUNCTION(mulhi, (T x, T y), anymetal::high_product(x, y))
ANYMETAL_INTEGER_FUNCTION(madhi, (T x, T y, T z), T(ulong(anymetal::high_product(x, y)) + z))
ANYMETAL_INTEGER_FUNCTION(mul24, (T x, T y), T(x * y))
ANYMETAL_INTEGER_FUNCTION(mad24, (T x, T y, T z), T(x * y + z))
// clang-format on

template <class X, class V = anymetal::Integers<X>>
ANYMETAL_INLINE V extract_bits(X x, uint offset, uint bits) {
  using T = anymetal::Element<V>;
  const auto extract = [=](T value) {
    const T at_top = ulong(value) << anymetal::shift_count<T>(0U - offset - bits);
    return bits == 0 ? T(0) : T(at_top >> anymetal::shift_count<T>(0U - bits));
  };
  return anymetal::map<V>(extract, x);
}

template <class X, class V = anymetal::Integers<X>>
ANYMETAL_INLINE V insert_bits(X base, anymetal::Unpacked<X> insert, uint offset, uint bits) {
  using T = anymetal::Element<V>;
  const ulong mask = (bits >= 64 ? ~0UL : (1UL << bits) - 1) << (offset & 63);
  return anymetal::map<V>([=](T x, T y) { return T((x & ~mask) | (ulong(y) << (offset & 63) & mask)); }, base, insert);
}

}  // namespace msl::metal
