// The memory-bound steps around a vendor's dense matmul.
#include "common/group_reduce.metal"
#include "linear/arguments.h"
#include "linear/silu.metal"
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
                         device float* factors, constant LinearArguments& arguments,
                         uint token [[threadgroup_position_in_grid]],
                         uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float sum_scratch[reduction_simd_groups];
  threadgroup uint max_scratch[reduction_simd_groups];
  const uint columns = arguments.columns;
  x += ulong(token) * columns;
  staged += ulong(token) * columns;

  float squares = 0;
  uint largest_bits = 0;
  for (uint i = thread_index; i < columns; i += reduction_threads) {
    squares += x[i] * x[i];
    largest_bits = max(largest_bits, as_type<uint>(has_norm ? x[i] * norm_weight[i] : x[i]) & 0x7fffffffu);
  }
  const uint exponent = clamp(group_max(largest_bits, max_scratch, thread_index) >> 23, 20u, 254u);
  const float scale = as_type<float>((267u - exponent) << 23);  // Brings the largest to [2^13, 2^14).
  float factor = as_type<float>((exponent - 13u) << 23);
  if (has_norm) factor *= rsqrt(group_sum(squares, sum_scratch, thread_index) / float(columns) + arguments.epsilon);
  if (thread_index == 0) factors[token] = factor;

  for (uint i = thread_index; i < columns; i += reduction_threads) {
    const float value = (has_norm ? x[i] * norm_weight[i] : x[i]) * scale;
    const T rounded = T(value);
    staged[i] = rounded;
    if (has_remainders) staged[ulong(arguments.tokens) * columns + i] = T(value - float(rounded));
  }
}

#define STAGE_TOKENS(name, T)                                                                                   \
  template [[host_name(name)]] kernel void stage_tokens<T>(const device float*, const device float*, device T*, \
                                                           device float*, constant LinearArguments&, uint, uint);
STAGE_TOKENS("stage_tokens_float32", float)
STAGE_TOKENS("stage_tokens_float16", half)
STAGE_TOKENS("stage_tokens_bfloat16", bfloat)

// One thread per row and four columns.
kernel void dequantize(const device uchar* values, const device half* scales, device half4* dense,
                       constant LinearArguments& arguments, uint2 position [[thread_position_in_grid]]) {
  const MatrixRow matrix = {values, scales, weight_format, arguments.columns, position.y};
  dense[ulong(position.y) * (arguments.columns / 4) + position.x] = half4(quantized_weights(matrix, 4 * position.x));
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
