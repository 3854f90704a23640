// Vectors are classes, since OpenCL's own have no casts, no bool components and stricter rules for scalar operands.
#pragma once

#include "scalars.h"

namespace __msl {

template <class T, int N, bool Packed = false>
struct vector;

template <class T>
struct shape {
  using scalar = T;
  static constexpr int size = 1;
};
template <class T, int N, bool Packed>
struct shape<vector<T, N, Packed>> {
  using scalar = T;
  static constexpr int size = N;
};
template <class T>
using scalar_of = typename shape<T>::scalar;
template <class T>
constexpr int size_of = shape<T>::size;

template <class T, int N>
struct with_size {
  using type = vector<T, N>;
};
template <class T>
struct with_size<T, 1> {
  using type = T;
};
template <class T, int N>
using sized = typename with_size<T, N>::type;

#define __MSL_ARITHMETIC(op)                                                       \
  friend constexpr V operator op(V a, V b) {                                       \
    for (int i = 0; i < N; ++i) a.__values[i] = T(a.__values[i] op b.__values[i]); \
    return a;                                                                      \
  }
#define __MSL_SHIFT(op)                                       \
  template <class U, bool Packed, when<!__is_same(U, T)> = 0> \
  friend V operator op(V, vector<U, N, Packed>) {             \
    return {};                                                \
  }
#define __MSL_COMPARISON(op)                 \
  friend vector<bool, N> operator op(V, V) { \
    return {};                               \
  }

/// A base of both the packed and the plain vector, so that they find the same operators.
template <class T, int N>
struct operators {
  using V = vector<T, N>;
  // clang-format off
  __MSL_ARITHMETIC(+) __MSL_ARITHMETIC(-) __MSL_ARITHMETIC(*) __MSL_ARITHMETIC(/) __MSL_ARITHMETIC(%)
  __MSL_ARITHMETIC(&) __MSL_ARITHMETIC(|) __MSL_ARITHMETIC(^) __MSL_ARITHMETIC(<<) __MSL_ARITHMETIC(>>)
  __MSL_SHIFT(<<) __MSL_SHIFT(>>)
  __MSL_COMPARISON(==) __MSL_COMPARISON(!=) __MSL_COMPARISON(<) __MSL_COMPARISON(>) __MSL_COMPARISON(<=)
  __MSL_COMPARISON(>=) __MSL_COMPARISON(&&) __MSL_COMPARISON(||)
  friend constexpr V operator+(V a) { return a; }
  friend constexpr V operator-(V a) { return V(0) - a; }
  friend constexpr V operator~(V a) { return a ^ V(-1); }
  friend vector<bool, N> operator!(V) { return {}; }
  // clang-format on
};

// A property can be read and assigned but has no address, like a component of Apple's vectors.
#define __MSL_SWIZZLE(name, length, highest, repeats)                                                         \
  __declspec(property(get = __get_##name, put = __set_##name)) sized<T, length> name;                         \
  constexpr sized<T, length> __get_##name()                                                                   \
      const volatile __MSL_REFUSE_IF(highest >= N, "'." #name "' names a component that this vector lacks") { \
    if constexpr (length == 1) return const_cast<const vector*>(this)->__values[highest];                     \
  }                                                                                                           \
  sized<T, length> __set_##name(sized<T, length>) volatile __MSL_REFUSE_IF(                                   \
      highest >= N, "'." #name "' names a component that this vector lacks")                                  \
      __MSL_REFUSE_IF(repeats, "'." #name "' repeats a component, so it cannot be assigned");

// Clang applies such a condition to a constructor template only if it mentions a parameter.
#define __MSL_COUNT(count)                                                          \
  __MSL_REFUSE_IF(sizeof(first) && count < N, "too few components for this vector") \
  __MSL_REFUSE_IF(sizeof(first) && count > N, "too many components for this vector")

template <class Part, class T>
constexpr bool is_foreign = size_of<Part> > 1 && !__is_same(scalar_of<Part>, T);

#define __MSL_ASSIGNMENT(op) __msl_thread vector& operator op(vector<T, N>) volatile;

template <class T, int N, bool Packed>
struct alignas(Packed ? sizeof(T) : sizeof(T) * (N == 3 ? 4 : N)) vector : operators<T, N> {
  T __values[N];

  vector() = default;

  template <class U, when<__is_arithmetic(U) || __is_enum(U)> = 0>
  constexpr vector(U value) : __values{} {
    for (int i = 0; i < N; ++i) __values[i] = convert<T>(value);
  }

  template <bool OtherPacked>
  constexpr vector(const volatile vector<T, N, OtherPacked>& other)
      : vector(const_cast<const vector<T, N, OtherPacked>&>(other), 0, nullptr) {}

  template <class U, int M, bool OtherPacked, when<!__is_same(U, T) || M != N> = 0>
  explicit constexpr vector(vector<U, M, OtherPacked> first) __MSL_COUNT(M) : vector(first, 0, nullptr) {}

  template <class First, class... Parts, when<(sizeof...(Parts) > 0)> = 0>
  constexpr vector(First first, Parts... parts) __MSL_COUNT((size_of<First> + ... + size_of<Parts>))
      __MSL_REFUSE_IF(sizeof(first) && (is_foreign<First, T> || ... || is_foreign<Parts, T>),
                      "a vector among the components has another element type: convert it first")
      : __values{} {
    int next = 0;
    append(next, first);
    (append(next, parts), ...);
  }

  template <class = void>
  void operator=(vector<T, N>) volatile;

  constexpr T operator[](long i) const { return __values[i]; }
  __msl_thread T& operator[](long);
  __msl_thread T& operator[](long) volatile;
  T operator[](long) const volatile;

  // clang-format off
  __MSL_ASSIGNMENT(+=) __MSL_ASSIGNMENT(-=) __MSL_ASSIGNMENT(*=) __MSL_ASSIGNMENT(/=) __MSL_ASSIGNMENT(%=)
  __MSL_ASSIGNMENT(&=) __MSL_ASSIGNMENT(|=) __MSL_ASSIGNMENT(^=) __MSL_ASSIGNMENT(<<=) __MSL_ASSIGNMENT(>>=)
  vector operator++();
  vector operator--();
  vector operator++(int);
  vector operator--(int);
  // The swizzles that the source mentions.
  __MSL_SWIZZLES

 private:
  // clang-format on
  template <class U, int M, bool OtherPacked>
  constexpr vector(vector<U, M, OtherPacked> other, int next, decltype(nullptr)) : __values{} {
    append(next, other);
  }

  template <class Part>
  constexpr void append(int& next, Part part) {
    if constexpr (size_of<Part> == 1) {
      __values[next++] = convert<T>(part);
    } else {
      for (int i = 0; i < size_of<Part>; ++i) __values[next++] = convert<T>(part.__values[i]);
    }
  }
};

}  // namespace __msl

#define __MSL_VECTOR(T, N)          \
  using T##N = __msl::vector<T, N>; \
  using packed_##T##N = __msl::vector<T, N, true>;
#define __MSL_VECTORS(T) __MSL_VECTOR(T, 2) __MSL_VECTOR(T, 3) __MSL_VECTOR(T, 4)
// clang-format off
__MSL_VECTORS(bool) __MSL_VECTORS(char) __MSL_VECTORS(uchar) __MSL_VECTORS(short) __MSL_VECTORS(ushort)
__MSL_VECTORS(int) __MSL_VECTORS(uint) __MSL_VECTORS(long) __MSL_VECTORS(ulong)
__MSL_VECTORS(half) __MSL_VECTORS(bfloat) __MSL_VECTORS(float)

namespace metal {
  // clang-format on

  template <class T, int N>
  using vec = __msl::vector<T, N>;
  template <class T, int N>
  using packed_vec = __msl::vector<T, N, true>;

}  // namespace metal
