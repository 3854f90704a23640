// The memory-bound steps around a vendor's dense matmul.
#include "common/team.metal"
#include "elementwise/special.metal"
#include "linear/arguments.h"
#include "weights/matrix.metal"

constant bool has_norm [[function_constant(2)]];
constant bool has_gate [[function_constant(3)]];
constant bool has_residual [[function_constant(4)]];
// A second set of rows holds what rounding to 16 bits lost, so that the product keeps about twice the precision.
constant bool has_remainders [[function_constant(5)]];

// Converts one token per group. The token is scaled by a power of two so that float16 can neither overflow nor lose
// its large elements; `factors` undoes that, and applies the norm.
template <class T>
kernel void stage_tokens(const device float* x, const device float* norm_weight, device T* staged,
                         device float* factors, constant LinearArguments& arguments, TEAM_PARAMETERS) {
  DECLARE_TEAM(team);
  const uint token = team.number;
  const uint columns = arguments.columns;
  x += ulong(token) * columns;
  staged += ulong(token) * columns;

  float squares = 0;
  float largest = 0;
#pragma unroll 8
  for (uint i = team.member; i < columns; i += team.size) {
    squares += x[i] * x[i];
    largest = fmax(largest, fabs(has_norm ? x[i] * norm_weight[i] : x[i]));
  }
  const uint exponent = clamp(as_type<uint>(combine_members<FloatMax>(team, largest)) >> 23, 20u, 254u);
  const float scale = as_type<float>((267u - exponent) << 23);  // Brings the largest to [2^13, 2^14).
  float factor = as_type<float>((exponent - 13u) << 23);
  if (has_norm) {
    squares = combine_members<FloatSum>(team, squares);
    // NaN rather than a silent 0 if the squares overflowed.
    factor *= rsqrt(squares / float(columns) + arguments.epsilon) + squares * 0.0f;
  }
  if (team.member == 0) factors[token] = factor;

#pragma unroll 8
  for (uint i = team.member; i < columns; i += team.size) {
    const float value = (has_norm ? x[i] * norm_weight[i] : x[i]) * scale;
    const T rounded = T(value);
    staged[i] = rounded;
    if (has_remainders) staged[ulong(arguments.tokens) * columns + i] = T(value - float(rounded));
  }
}

#define STAGE_TOKENS(name, T)                                                                                      \
  template [[host_name(name)]] kernel void stage_tokens<T>(const device float*, const device float*, device T*,    \
                                                           device float*, constant LinearArguments&, uint2, uint2, \
                                                           uint2);
STAGE_TOKENS("stage_tokens_float32", float)
STAGE_TOKENS("stage_tokens_float16", half)
STAGE_TOKENS("stage_tokens_bfloat16", bfloat)

struct alignas(16) EightHalves {
  half4 first;
  half4 second;
};

// One thread per row and eight columns.
kernel void dequantize(const device uchar* values, const device half* scales, device EightHalves* dense,
                       constant LinearArguments& arguments, constant uint& first_row,
                       uint2 position [[thread_position_in_grid]]) {
  const MatrixRow matrix = {values, scales, weight_format, arguments.columns, first_row + position.y};
  const EightHalves weights = {half4(quantized_weights(matrix, 8 * position.x)),
                               half4(quantized_weights(matrix, 8 * position.x + 4))};
  dense[ulong(position.y) * (arguments.columns / 8) + position.x] = weights;
}

inline float whole_product(const device float* products, ulong index, constant LinearArguments& arguments) {
  return has_remainders ? products[index] + products[ulong(arguments.tokens) * arguments.rows + index]
                        : products[index];
}

// One thread per row and token.
kernel void finish(const device float* products, const device float* gate_products, const device float* factors,
                   const device float* residual, device float* out, constant LinearArguments& arguments,
                   uint2 position [[thread_position_in_grid]]) {
  const ulong index = ulong(position.y) * arguments.rows + position.x;
  const float factor = factors[position.y];
  float result = whole_product(products, index, arguments) * factor;
  if (has_gate) result *= silu(whole_product(gate_products, index, arguments) * factor);
  out[index] = has_residual ? result + residual[index] : result;
}
