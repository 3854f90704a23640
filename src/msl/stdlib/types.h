// The names of MSL's types, `as_type` and `array`.
#pragma once

#include "stdlib/vector.h"

namespace msl {

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using int8_t = signed char;
using uint8_t = uchar;
using int16_t = short;
using uint16_t = ushort;
using int32_t = int;
using uint32_t = uint;
using int64_t = long;
using uint64_t = ulong;
using size_t = ulong;
using ptrdiff_t = long;
using intptr_t = long;
using uintptr_t = ulong;
using half = anymetal::Half;
using bfloat = anymetal::Bfloat;

#define ANYMETAL_VECTOR_NAME(name, T, N)  \
  using name##N = anymetal::Vector<T, N>; \
  using packed_##name##N = anymetal::PackedVector<T, N>;
#define ANYMETAL_VECTOR_NAMES(name, T) \
  ANYMETAL_VECTOR_NAME(name, T, 2) ANYMETAL_VECTOR_NAME(name, T, 3) ANYMETAL_VECTOR_NAME(name, T, 4)
#define ANYMETAL_ALL_VECTOR_NAMES             \
  ANYMETAL_VECTOR_NAMES(bool, bool)           \
  ANYMETAL_VECTOR_NAMES(char, anymetal::Char) \
  ANYMETAL_VECTOR_NAMES(uchar, uchar)         \
  ANYMETAL_VECTOR_NAMES(short, short)         \
  ANYMETAL_VECTOR_NAMES(ushort, ushort)       \
  ANYMETAL_VECTOR_NAMES(int, int)             \
  ANYMETAL_VECTOR_NAMES(uint, uint)           \
  ANYMETAL_VECTOR_NAMES(long, long)           \
  ANYMETAL_VECTOR_NAMES(ulong, ulong)         \
  ANYMETAL_VECTOR_NAMES(half, half)           \
  ANYMETAL_VECTOR_NAMES(bfloat, bfloat)       \
  ANYMETAL_VECTOR_NAMES(float, float)
ANYMETAL_ALL_VECTOR_NAMES

constexpr float __anymetal_infinity = anymetal::bit_cast<float>(0x7f800000U);
constexpr float __anymetal_nan = anymetal::bit_cast<float>(0x7fc00000U);

template <class To, class From>
ANYMETAL_INLINE constexpr To as_type(From from) {
  static_assert(sizeof(To) == sizeof(From), "as_type needs two types of the same size");
  return __builtin_bit_cast(To, from);
}

namespace metal {

ANYMETAL_ALL_VECTOR_NAMES
using msl::as_type;

template <class T, int N>
using vec = anymetal::Vector<T, N>;
template <class T, int N>
using packed_vec = anymetal::PackedVector<T, N>;

/// Only a hint to Apple's compiler.
template <class T>
using uniform = T;
template <class T>
ANYMETAL_INLINE constexpr T make_uniform(T value) {
  return value;
}

template <class T, size_t N>
struct array {
  using value_type = T;
  T elements[N];

  constexpr size_t size() const { return N; }
  constexpr bool empty() const { return false; }
  constexpr T& front() { return elements[0]; }
  constexpr const T& front() const { return elements[0]; }
  constexpr T& back() { return elements[N - 1]; }
  constexpr const T& back() const { return elements[N - 1]; }
  constexpr T& operator[](size_t i) { return elements[i]; }
  constexpr const T& operator[](size_t i) const { return elements[i]; }
  constexpr T* data() { return elements; }
  constexpr const T* data() const { return elements; }
  constexpr T* begin() { return elements; }
  constexpr const T* begin() const { return elements; }
  constexpr T* end() { return elements + N; }
  constexpr const T* end() const { return elements + N; }
};

}  // namespace metal

using metal::vec;

}  // namespace msl
