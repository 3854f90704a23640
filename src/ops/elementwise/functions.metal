// What formulas call. A 16-bit float arrives as a float, and the caller rounds the result.
#pragma once
#include "elementwise/special.metal"

// Neighbours that move to and from memory as one.
template <class T, int N>
struct alignas(sizeof(T) * N) Run {
  T of[N];
};

#define FLOAT_FUNCTION(name, ...)   \
  inline float op_##name(float x) { \
    return __VA_ARGS__;             \
  }

FLOAT_FUNCTION(exp, exp(x))
FLOAT_FUNCTION(log, log(x))
FLOAT_FUNCTION(sqrt, sqrt(x))
FLOAT_FUNCTION(rsqrt, rsqrt(x))
FLOAT_FUNCTION(reciprocal, 1.0f / x)
FLOAT_FUNCTION(sin, sin(x))
FLOAT_FUNCTION(cos, cos(x))
FLOAT_FUNCTION(tan, tan(x))
FLOAT_FUNCTION(arcsin, asin(x))
FLOAT_FUNCTION(arccos, acos(x))
FLOAT_FUNCTION(arctan, atan(x))
FLOAT_FUNCTION(sinh, sinh(x))
FLOAT_FUNCTION(cosh, cosh(x))
FLOAT_FUNCTION(tanh, tanh(x))
FLOAT_FUNCTION(arcsinh, asinh(x))
FLOAT_FUNCTION(arccosh, acosh(x))
FLOAT_FUNCTION(arctanh, atanh(x))
FLOAT_FUNCTION(erf, error_function(x))
FLOAT_FUNCTION(sigmoid, times_sigmoid(1.0f, x))
FLOAT_FUNCTION(silu, silu(x))
FLOAT_FUNCTION(hardswish, x <= -3.0f ? 0.0f : x >= 3.0f ? x : x * ((x + 3.0f) / 6.0f))
FLOAT_FUNCTION(gelu, gelu(x))
// (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its precision where it is small.
FLOAT_FUNCTION(gelu_tanh, times_sigmoid(x, x* fma(x* x, 0.0713548163f, 1.59576912f)))
FLOAT_FUNCTION(abs, fabs(x))
FLOAT_FUNCTION(negative, -x)
FLOAT_FUNCTION(sign, x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x == 0.0f ? 0.0f : x)
FLOAT_FUNCTION(square, (x * x))
FLOAT_FUNCTION(ceil, ceil(x))
FLOAT_FUNCTION(floor, floor(x))
FLOAT_FUNCTION(trunc, trunc(x))
FLOAT_FUNCTION(round, rint(x))
FLOAT_FUNCTION(round_away, round(x))

#define FUNCTION(name, parameters, ...) \
  template <class T>                    \
  inline T op_##name parameters {       \
    return T(__VA_ARGS__);              \
  }
#define PREDICATE(name, parameters, ...) \
  template <class T>                     \
  inline bool op_##name parameters {     \
    return __VA_ARGS__;                  \
  }

// Unsigned arithmetic wraps, where signed overflow would be undefined.
FUNCTION(add, (T a, T b), ulong(a) + ulong(b))
FUNCTION(subtract, (T a, T b), ulong(a) - ulong(b))
FUNCTION(multiply, (T a, T b), ulong(a) * ulong(b))
FUNCTION(negative, (T x), 0ul - ulong(x))
FUNCTION(square, (T x), op_multiply(x, x))
FUNCTION(abs, (T x), x < T(0) ? op_negative(x) : x)
FUNCTION(sign, (T x), int(x > T(0)) - int(x < T(0)))
FUNCTION(ceil, (T x), x)
FUNCTION(floor, (T x), x)
FUNCTION(trunc, (T x), x)
FUNCTION(round, (T x), x)
FUNCTION(round_away, (T x), x)
FUNCTION(invert, (T x), ~x)
FUNCTION(bitwise_and, (T a, T b), (a & b))
FUNCTION(bitwise_or, (T a, T b), a | b)
FUNCTION(bitwise_xor, (T a, T b), a ^ b)

// These are for floats too.
FUNCTION(identity, (T x), x)
FUNCTION(relu, (T x), x < T(0) ? T(0) : x)
FUNCTION(minimum, (T a, T b), a < b || a != a ? a : b)
FUNCTION(maximum, (T a, T b), a > b || a != a ? a : b)
FUNCTION(clip, (T x, T low, T high), op_minimum(op_maximum(x, low), high))
FUNCTION(where, (bool condition, T a, T b), condition ? a : b)
PREDICATE(nonzero, (T x), x != T(0))
PREDICATE(isnan, (T x), isnan(float(x)))
PREDICATE(isinf, (T x), isinf(float(x)))
PREDICATE(less, (T a, T b), a < b)
PREDICATE(less_equal, (T a, T b), a <= b)
PREDICATE(greater, (T a, T b), a > b)
PREDICATE(greater_equal, (T a, T b), a >= b)
PREDICATE(equal, (T a, T b), a == b)
PREDICATE(not_equal, (T a, T b), a != b)
PREDICATE(logical_not, (T x), !x)
PREDICATE(logical_and, (T a, T b), (a && b))
PREDICATE(logical_or, (T a, T b), a || b)

// clang-format off
inline bool op_invert(bool x) { return !x; }
inline float op_add(float a, float b) { return a + b; }
inline float op_subtract(float a, float b) { return a - b; }
inline float op_multiply(float a, float b) { return a * b; }
inline float op_divide(float a, float b) { return a / b; }
inline float op_power(float a, float b) { return pow(a, b); }
inline float op_leaky_relu(float x, float slope) { return x < 0.0f ? x * slope : x; }
// clang-format on

template <class T>
inline bool is_minus_one(T x) {
  return x < T(0) && x == T(-1);
}

// The lowest integer over -1 would overflow.
FUNCTION(truncate_divide, (T a, T b), b == T(0) ? T(0) : is_minus_one(b) ? op_negative(a) : T(a / b))

template <class T>
inline T truncated_remainder(T a, T b) {
  return b == T(0) || is_minus_one(b) ? T(0) : T(a % b);
}

inline float truncated_remainder(float a, float b) {
  return fmod(a, b);
}

template <class T>
inline bool rounds_up(T remainder, T divisor) {
  return remainder != T(0) && (remainder < T(0)) != (divisor < T(0));
}

FUNCTION(floor_divide, (T a, T b), op_truncate_divide(a, b) - T(rounds_up(truncated_remainder(a, b), b)))

template <class T>
inline T op_remainder(T a, T b) {
  const T remainder = truncated_remainder(a, b);
  return rounds_up(remainder, b) ? T(remainder + b) : remainder;
}

inline float op_remainder(float a, float b) {
  const float remainder = fmod(a, b);
  return rounds_up(remainder, b) ? remainder + b : copysign(remainder, b);
}

inline float op_truncate_divide(float a, float b) {
  return trunc(a / b);
}

// It agrees with the remainder, where `floor(a / b)` would give 10 for 1 and 0.1.
inline float op_floor_divide(float a, float b) {
  if (b == 0.0f) return a / b;
  const float remainder = fmod(a, b);
  const float quotient = (a - remainder) / b - float(rounds_up(remainder, b));
  if (quotient == 0.0f) return copysign(0.0f, a / b);
  return floor(quotient) + float(quotient - floor(quotient) > 0.5f);
}

template <class T>
inline T op_power(T base, T exponent) {
  if (exponent < T(0) && base != T(1) && !is_minus_one(base)) return T(0);
  T result = T(1);
  for (ulong bits = ulong(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = op_multiply(result, base);
    base = op_multiply(base, base);
  }
  return result;
}

// A plain conversion is undefined out of range. The highest value may round up, to the first float that is.
template <class T>
inline T op_to_integer(float x) {
  if (x >= float(numeric_limits<T>::max())) return numeric_limits<T>::max();
  if (x <= float(numeric_limits<T>::min())) return numeric_limits<T>::min();
  return isnan(x) ? T(0) : T(x);
}
