#include "elementwise/special.metal"
#include "linear/arguments.h"
#include "weights/matrix.metal"

constant int gate_format [[function_constant(2)]];  // -1 if there is no gate.
constant bool has_norm [[function_constant(3)]];
constant bool has_residual [[function_constant(4)]];
constant uint tile_tokens [[function_constant(5)]];  // From 1 to 4.

struct Tile {
  const device float* x;
  const device float* norm_weight;
  uint first_token;
  uint last_token;
  uint columns;
};

// One column of the tile's tokens. A tile that passes the last token repeats it.
inline float4 column_of(Tile tile, uint column) {
  float4 tokens = float4(0.0f);
  for (uint i = 0; i < tile_tokens; ++i) {
    tokens[i] = tile.x[ulong(min(tile.first_token + i, tile.last_token)) * tile.columns + column];
  }
  return tokens;
}

inline float4 weighted_column_of(Tile tile, uint column) {
  return has_norm ? column_of(tile, column) * tile.norm_weight[column] : column_of(tile, column);
}

inline float4 products(Tile tile, MatrixRow matrix, uint lane) {
  float4 sums = float4(0.0f);
  if (is_quantized(matrix.format)) {
    for (uint column = 4 * lane; column < tile.columns; column += 4 * 32) {
      const float4 weights = quantized_weights(matrix, column);
      for (uint i = 0; i < 4; ++i) sums += weighted_column_of(tile, column + i) * weights[i];
    }
  } else {
    for (uint column = lane; column < tile.columns; column += 32) {
      sums += weighted_column_of(tile, column) * dense_weight(matrix, column);
    }
  }
  return simd_sum(sums);
}

inline float4 norm_factors(Tile tile, float epsilon, uint lane) {
  float4 squares = float4(0.0f);
  for (uint column = lane; column < tile.columns; column += 32) {
    const float4 tokens = column_of(tile, column);
    squares += tokens * tokens;
  }
  squares = simd_sum(squares);
  // NaN rather than a silent 0 if the squares overflowed.
  return rsqrt(squares / float(tile.columns) + epsilon) + squares * 0.0f;
}

// Each SIMD group multiplies one row of the weights with `tile_tokens` tokens.
kernel void linear(const device uchar* values, const device half* scales, const device uchar* gate_values,
                   const device half* gate_scales, const device float* norm_weight, const device float* x,
                   const device float* residual, device float* out, constant LinearArguments& arguments,
                   uint2 position [[thread_position_in_grid]], uint lane [[thread_index_in_simdgroup]]) {
  const uint row = position.x / 32;
  if (row >= arguments.rows) return;
  const Tile tile = {x, norm_weight, position.y * tile_tokens, arguments.tokens - 1, arguments.columns};

  // The norm's factor is the same for every column, so it can be applied to the sums.
  float4 factors = float4(1.0f);
  if (has_norm) factors = norm_factors(tile, arguments.epsilon, lane);
  const MatrixRow weights = {values, scales, weight_format, arguments.columns, row};
  const float4 results = products(tile, weights, lane) * factors;
  float4 gates = float4(0.0f);
  if (gate_format >= 0) {
    const MatrixRow gate = {gate_values, gate_scales, gate_format, arguments.columns, row};
    gates = products(tile, gate, lane) * factors;
  }

  const uint token = tile.first_token + lane;
  if (lane >= tile_tokens || token > tile.last_token) return;
  const ulong index = ulong(token) * arguments.rows + row;
  const float result = gate_format >= 0 ? results[lane] * silu(gates[lane]) : results[lane];
  out[index] = has_residual ? result + residual[index] : result;
}
