// The library's arrays and matrices.
#pragma once

#include "vectors.h"

#define __MSL_ELEMENTS(space, qualifier)                                  \
  constexpr space __element& operator[](size_t i) qualifier {             \
    return (space __element&)__elements[i];                               \
  }                                                                       \
  constexpr const space __element& operator[](size_t i) const qualifier { \
    return (const space __element&)__elements[i];                         \
  }
#define __MSL_ITERATORS(space, qualifier) \
  space T* data() qualifier;              \
  space T* begin() qualifier;             \
  space T* end() qualifier;               \
  const space T* data() const qualifier;  \
  const space T* begin() const qualifier; \
  const space T* end() const qualifier;

namespace metal {

template <class T, size_t N>
struct array {
  using __element = T;
  using value_type = T;
  T __elements[N ? N : 1];

  constexpr size_t size() const { return N; }
  constexpr bool empty() const { return N == 0; }
  __MSL_EACH_SPACE(__MSL_ELEMENTS)
  __MSL_EACH_SPACE(__MSL_ITERATORS)
};

template <class T, int Columns, int Rows = Columns>
struct matrix {
  using __element = vec<T, Rows>;
  __element __elements[Columns];

  matrix() = default;
  template <class U, __msl::when<__is_arithmetic(U)> = 0>
  constexpr matrix(U) : __elements{} {}
  template <class U>
  explicit constexpr matrix(matrix<U, Columns, Rows>) : __elements{} {}
  template <class... Parts, __msl::when<sizeof...(Parts) == Columns * Rows> = 0>
  constexpr matrix(Parts...) : __elements{} {}
  constexpr matrix(__element, __element) __MSL_REFUSE_IF(Columns != 2, "wrong number of columns") : __elements{} {}
  constexpr matrix(__element, __element, __element) __MSL_REFUSE_IF(Columns != 3, "wrong number of columns")
      : __elements{} {}
  constexpr matrix(__element, __element, __element, __element) __MSL_REFUSE_IF(Columns != 4, "wrong number of columns")
      : __elements{} {}

  __MSL_EACH_SPACE(__MSL_ELEMENTS)
  matrix operator+=(matrix);
  matrix operator-=(matrix);
  matrix operator*=(T);
  matrix operator/=(T);
  matrix operator*=(matrix<T, Columns, Columns>);

  friend matrix operator+(matrix a, matrix) { return a; }
  friend matrix operator-(matrix a, matrix) { return a; }
  friend matrix operator-(matrix a) { return a; }
  friend matrix operator*(matrix a, T) { return a; }
  friend matrix operator*(T, matrix a) { return a; }
  friend matrix operator/(matrix a, T) { return a; }
};

template <class T, int Columns, int Rows, bool Packed>
vec<T, Rows> operator*(matrix<T, Columns, Rows>, __msl::vector<T, Columns, Packed>);
template <class T, int Columns, int Rows, bool Packed>
vec<T, Columns> operator*(__msl::vector<T, Rows, Packed>, matrix<T, Columns, Rows>);
template <class T, int N>
vec<T, N> operator*=(vec<T, N>&, matrix<T, N, N>);
template <class T, int Columns, int Inner, int Rows>
matrix<T, Columns, Rows> operator*(matrix<T, Inner, Rows>, matrix<T, Columns, Inner>);
template <class T, int Columns, int Rows>
matrix<T, Rows, Columns> transpose(matrix<T, Columns, Rows>);
template <class T, int N>
T determinant(matrix<T, N, N>);

#define __MSL_MATRICES(T, C)        \
  using T##C##x2 = matrix<T, C, 2>; \
  using T##C##x3 = matrix<T, C, 3>; \
  using T##C##x4 = matrix<T, C, 4>;
__MSL_MATRICES(half, 2)
__MSL_MATRICES(half, 3)
__MSL_MATRICES(half, 4)
__MSL_MATRICES(float, 2)
__MSL_MATRICES(float, 3)
__MSL_MATRICES(float, 4)

}  // namespace metal
