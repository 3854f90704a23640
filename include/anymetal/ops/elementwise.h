#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "anymetal/ops/input.h"

// Inputs broadcast and promote as in NumPy, with float32 for its float64. `out` may have any type of the result's kind
// or a later one, in the order bool, unsigned, signed, floating.
namespace anymetal {

struct ElementwiseInfo {
  std::string_view name;
  std::size_t inputs;
};
std::vector<ElementwiseInfo> elementwise_ops();

/// Any op of this file by its name, for engines that read a graph from a file.
Tensor elementwise(std::string_view name, std::span<const Input> inputs, const Out& out = {});
inline Tensor elementwise(std::string_view name, std::initializer_list<Input> inputs, const Out& out = {}) {
  return elementwise(name, std::span(inputs.begin(), inputs.size()), out);
}

#define ANYMETAL_UNARY_OP(name)                              \
  inline Tensor name(const Tensor& x, const Out& out = {}) { \
    return elementwise(#name, {x}, out);                     \
  }
#define ANYMETAL_BINARY_OP(name)                                            \
  inline Tensor name(const Input& a, const Input& b, const Out& out = {}) { \
    return elementwise(#name, {a, b}, out);                                 \
  }

// These take any type. Integers and bool give float32.
ANYMETAL_UNARY_OP(exp)
ANYMETAL_UNARY_OP(log)
ANYMETAL_UNARY_OP(sqrt)
ANYMETAL_UNARY_OP(rsqrt)
ANYMETAL_UNARY_OP(reciprocal)
ANYMETAL_UNARY_OP(sin)
ANYMETAL_UNARY_OP(cos)
ANYMETAL_UNARY_OP(tan)
ANYMETAL_UNARY_OP(arcsin)
ANYMETAL_UNARY_OP(arccos)
ANYMETAL_UNARY_OP(arctan)
ANYMETAL_UNARY_OP(sinh)
ANYMETAL_UNARY_OP(cosh)
ANYMETAL_UNARY_OP(tanh)
ANYMETAL_UNARY_OP(arcsinh)
ANYMETAL_UNARY_OP(arccosh)
ANYMETAL_UNARY_OP(arctanh)
ANYMETAL_UNARY_OP(erf)
ANYMETAL_UNARY_OP(sigmoid)
ANYMETAL_UNARY_OP(silu)
ANYMETAL_UNARY_OP(hardswish)
ANYMETAL_UNARY_OP(gelu)
ANYMETAL_UNARY_OP(gelu_tanh)

// These keep the type. `round` takes halves to the even neighbour, and `round_away` away from zero.
ANYMETAL_UNARY_OP(abs)
ANYMETAL_UNARY_OP(negative)
ANYMETAL_UNARY_OP(sign)
ANYMETAL_UNARY_OP(square)
ANYMETAL_UNARY_OP(relu)
ANYMETAL_UNARY_OP(ceil)
ANYMETAL_UNARY_OP(floor)
ANYMETAL_UNARY_OP(trunc)
ANYMETAL_UNARY_OP(round)
ANYMETAL_UNARY_OP(round_away)
ANYMETAL_UNARY_OP(invert)

// These give bool.
ANYMETAL_UNARY_OP(logical_not)
ANYMETAL_UNARY_OP(isnan)
ANYMETAL_UNARY_OP(isinf)

// Integers wrap. `minimum` and `maximum` pass NaN on.
ANYMETAL_BINARY_OP(add)
ANYMETAL_BINARY_OP(subtract)
ANYMETAL_BINARY_OP(multiply)
ANYMETAL_BINARY_OP(power)
ANYMETAL_BINARY_OP(minimum)
ANYMETAL_BINARY_OP(maximum)

// `divide` gives a floating type. `floor_divide` and `remainder` are Python's, and `truncate_divide` is C's. An integer
// divided by zero gives zero.
ANYMETAL_BINARY_OP(divide)
ANYMETAL_BINARY_OP(floor_divide)
ANYMETAL_BINARY_OP(remainder)
ANYMETAL_BINARY_OP(truncate_divide)

// These give bool.
ANYMETAL_BINARY_OP(less)
ANYMETAL_BINARY_OP(less_equal)
ANYMETAL_BINARY_OP(greater)
ANYMETAL_BINARY_OP(greater_equal)
ANYMETAL_BINARY_OP(equal)
ANYMETAL_BINARY_OP(not_equal)
ANYMETAL_BINARY_OP(logical_and)
ANYMETAL_BINARY_OP(logical_or)

// For integers and bool.
ANYMETAL_BINARY_OP(bitwise_and)
ANYMETAL_BINARY_OP(bitwise_or)
ANYMETAL_BINARY_OP(bitwise_xor)

#undef ANYMETAL_UNARY_OP
#undef ANYMETAL_BINARY_OP

inline Tensor leaky_relu(const Tensor& x, const Input& slope = 0.01, const Out& out = {}) {
  return elementwise("leaky_relu", {x, slope}, out);
}
/// `a` where `condition` is not zero, and `b` elsewhere.
inline Tensor where(const Input& condition, const Input& a, const Input& b, const Out& out = {}) {
  return elementwise("where", {condition, a, b}, out);
}
inline Tensor clip(const Tensor& x, const Input& low, const Input& high, const Out& out = {}) {
  return elementwise("clip", {x, low, high}, out);
}

inline Tensor operator-(const Tensor& x) {
  return negative(x);
}
inline Tensor operator+(const Input& a, const Input& b) {
  return add(a, b);
}
inline Tensor operator-(const Input& a, const Input& b) {
  return subtract(a, b);
}
inline Tensor operator*(const Input& a, const Input& b) {
  return multiply(a, b);
}
inline Tensor operator/(const Input& a, const Input& b) {
  return divide(a, b);
}

}  // namespace anymetal
