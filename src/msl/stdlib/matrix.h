// <metal_matrix>. Matrices are column-major.
#pragma once

#include "stdlib/geometric.h"

namespace anymetal::types {

template <class T, int Columns, int Rows>
struct Matrix {
  static_assert(is_floating<T> && Columns >= 2 && Columns <= 4 && Rows >= 2 && Rows <= 4,
                "a matrix has a floating type, and 2 to 4 columns and rows");
  using Column = Vector<T, Rows>;
  using Row = Vector<T, Columns>;

  Column columns[Columns];

  Matrix() = default;
  /// Sets the diagonal.
  template <class S, Require<is_number<S>> = 0>
  ANYMETAL_INLINE constexpr Matrix(S scalar) : columns{} {
    for (int c = 0; c < Columns; ++c) columns[c] = generate<T, Rows>([&](int r) { return r == c ? T(scalar) : T(0); });
  }
  template <class... S, Require<sizeof...(S) == Columns * Rows && (is_number<S> && ...)> = 0>
  ANYMETAL_INLINE constexpr Matrix(S... scalars) : columns{} {
    const T all[] = {T(scalars)...};
    for (int c = 0; c < Columns; ++c) columns[c] = generate<T, Rows>([&](int r) { return all[c * Rows + r]; });
  }
  template <int N = Columns, Require<N == 2> = 0>
  ANYMETAL_INLINE constexpr Matrix(Column a, Column b) : columns{a, b} {}
  template <int N = Columns, Require<N == 3> = 0>
  ANYMETAL_INLINE constexpr Matrix(Column a, Column b, Column c) : columns{a, b, c} {}
  template <int N = Columns, Require<N == 4> = 0>
  ANYMETAL_INLINE constexpr Matrix(Column a, Column b, Column c, Column d) : columns{a, b, c, d} {}
  template <class U>
  ANYMETAL_INLINE constexpr explicit Matrix(const Matrix<U, Columns, Rows>& other) : columns{} {
    for (int c = 0; c < Columns; ++c) columns[c] = Column(other.columns[c]);
  }

  ANYMETAL_INLINE constexpr Column& operator[](int column) { return columns[column]; }
  ANYMETAL_INLINE constexpr const Column& operator[](int column) const { return columns[column]; }

  // clang-format off
#define ANYMETAL_BY_COLUMN(op, Other, operand)                                    \
  ANYMETAL_INLINE constexpr Matrix& operator op##=(Other other) {                 \
    for (int c = 0; c < Columns; ++c) columns[c] op##= operand;                   \
    return *this;                                                                 \
  }                                                                               \
  friend ANYMETAL_INLINE constexpr Matrix operator op(Matrix matrix, Other other) { return matrix op##= other; }
  ANYMETAL_BY_COLUMN(+, Matrix, other[c])
  ANYMETAL_BY_COLUMN(-, Matrix, other[c])
  ANYMETAL_BY_COLUMN(/, T, other)
  // clang-format on

  // Templates, so that a scalar prefers these to becoming a vector, and a vector cannot become a scalar.
  template <class S, Require<is_number<S>> = 0>
  friend ANYMETAL_INLINE constexpr Matrix operator*(Matrix matrix, S scalar) {
    for (int c = 0; c < Columns; ++c) matrix[c] *= T(scalar);
    return matrix;
  }
  template <class S, Require<is_number<S>> = 0>
  friend ANYMETAL_INLINE constexpr Matrix operator*(S scalar, const Matrix& matrix) {
    return matrix * scalar;
  }
  friend ANYMETAL_INLINE constexpr Matrix operator-(const Matrix& matrix) { return matrix * -1; }
  friend ANYMETAL_INLINE constexpr Matrix operator+(const Matrix& matrix) { return matrix; }

  friend ANYMETAL_INLINE constexpr Column operator*(const Matrix& matrix, Row vector) {
    Column sum = matrix[0] * vector.x;
    for (int c = 1; c < Columns; ++c) sum += matrix[c] * component(vector, c);
    return sum;
  }
  friend ANYMETAL_INLINE Row operator*(Column vector, const Matrix& matrix) {
    return generate<T, Columns>([&](int c) { return msl::metal::dot(vector, matrix[c]); });
  }
  template <int N>
  ANYMETAL_INLINE constexpr Matrix<T, N, Rows> operator*(const Matrix<T, N, Columns>& other) const {
    Matrix<T, N, Rows> product{};
    for (int c = 0; c < N; ++c) product[c] = *this * other[c];
    return product;
  }
  template <class Other>
  ANYMETAL_INLINE constexpr Matrix& operator*=(const Other& other) {
    return *this = *this * other;
  }
};

template <class T, int N>
ANYMETAL_INLINE Vector<T, N>& operator*=(Vector<T, N>& vector, const Matrix<T, N, N>& matrix) {
  return vector = vector * matrix;
}

}  // namespace anymetal::types

namespace msl::metal {

template <class T, int Columns, int Rows = Columns>
using matrix = anymetal::types::Matrix<T, Columns, Rows>;

#define ANYMETAL_MATRIX_NAMES(T, C) \
  using T##C##x2 = matrix<T, C, 2>; \
  using T##C##x3 = matrix<T, C, 3>; \
  using T##C##x4 = matrix<T, C, 4>;
ANYMETAL_MATRIX_NAMES(half, 2)
ANYMETAL_MATRIX_NAMES(half, 3)
ANYMETAL_MATRIX_NAMES(half, 4)
ANYMETAL_MATRIX_NAMES(float, 2)
ANYMETAL_MATRIX_NAMES(float, 3)
ANYMETAL_MATRIX_NAMES(float, 4)

template <class T, int Columns, int Rows>
ANYMETAL_INLINE constexpr matrix<T, Rows, Columns> transpose(const matrix<T, Columns, Rows>& m) {
  matrix<T, Rows, Columns> result{};
  for (int r = 0; r < Rows; ++r) {
    result[r] = anymetal::generate<T, Columns>([&](int c) { return anymetal::component(m[c], r); });
  }
  return result;
}

template <class T, int N>
ANYMETAL_INLINE T determinant(const matrix<T, N, N>& given) {
  const matrix<float, N, N> m(given);
  // Of rows `i` and `j` in columns `c` and `c + 1`.
  const auto minor = [&](int c, int i, int j) { return m[c][i] * m[c + 1][j] - m[c][j] * m[c + 1][i]; };
  if constexpr (N == 2) {
    return minor(0, 0, 1);
  } else if constexpr (N == 3) {
    return dot(cross(m[0], m[1]), m[2]);
  } else {
    return minor(0, 0, 1) * minor(2, 2, 3) - minor(0, 0, 2) * minor(2, 1, 3) + minor(0, 0, 3) * minor(2, 1, 2) +
           minor(0, 1, 2) * minor(2, 0, 3) - minor(0, 1, 3) * minor(2, 0, 2) + minor(0, 2, 3) * minor(2, 0, 1);
  }
}

}  // namespace msl::metal
