// `linear` for many tokens. Weights are expanded into threadgroup memory, once for each tile of tokens.
#include "common/tiles.metal"
#include "elementwise/special.metal"
#include "linear/arguments.h"
#include "weights/matrix.metal"

constant int gate_format [[function_constant(2)]];  // -1 if there is no gate.
constant bool has_norm [[function_constant(3)]];
constant bool has_residual [[function_constant(4)]];

struct TokenLines {
  const device float* first_token;
  const device float* norm_weight;
  uint count;
  uint columns;

  void load(threadgroup float* slab, long first, uint thread_index) const {
    const uint term = thread_index % slab_depth;
    const uint column = uint(first) + term;
    const float weight = has_norm && column < columns ? norm_weight[column] : 1.0f;
    for (uint line = thread_index / slab_depth; line < tile_side; line += tile_threads / slab_depth) {
      const bool is_inside = line < count && column < columns;
      slab[line * slab_pitch + term] = is_inside ? first_token[ulong(line) * columns + column] * weight : 0.0f;
    }
  }
};

struct WeightLines {
  MatrixRow first_row;
  uint count;

  // Four weights at a time.
  void load(threadgroup float* slab, long first, uint thread_index) const {
    const uint term = thread_index * 4 % slab_depth;
    const uint column = uint(first) + term;
    for (uint line = thread_index * 4 / slab_depth; line < tile_side; line += tile_threads * 4 / slab_depth) {
      MatrixRow row = first_row;
      row.row += line;
      float4 weights = float4(0.0f);
      if (line < count && is_quantized(row.format)) {
        weights = quantized_weights(row, column);
      } else if (line < count) {
        for (uint i = 0; i < 4; ++i) weights[i] = column + i < row.columns ? dense_weight(row, column + i) : 0.0f;
      }
      for (uint i = 0; i < 4; ++i) slab[line * slab_pitch + term + i] = weights[i];
    }
  }
};

// The norm's factor is the same for every column, so it can be applied to the sums.
inline void find_norm_factors(threadgroup float* factors, TokenLines tokens, float epsilon, uint thread_index) {
  for (uint line = thread_index / 32; line < min(tokens.count, uint(tile_side)); line += tile_threads / 32) {
    const device float* x = tokens.first_token + ulong(line) * tokens.columns;
    float squares = 0;
    for (uint column = thread_index % 32; column < tokens.columns; column += 32) squares += x[column] * x[column];
    squares = simd_sum(squares);
    // NaN rather than a silent 0 if the squares overflowed.
    if (thread_index % 32 == 0) factors[line] = rsqrt(squares / float(tokens.columns) + epsilon) + squares * 0.0f;
  }
}

kernel void linear_tiled(const device uchar* values, const device half* scales, const device uchar* gate_values,
                         const device half* gate_scales, const device float* norm_weight, const device float* x,
                         const device float* residual, device float* out, constant LinearArguments& arguments,
                         uint2 tile [[threadgroup_position_in_grid]],
                         uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float slabs[2 * slab_size];
  threadgroup float factors[tile_side];
  const uint columns = arguments.columns;
  const uint2 corner = tile * uint(tile_side);
  const TokenLines tokens = {x + ulong(corner.y) * columns, norm_weight, arguments.tokens - corner.y, columns};
  if (has_norm) find_norm_factors(factors, tokens, arguments.epsilon, thread_index);

  const WeightLines weights = {{values, scales, weight_format, columns, corner.x}, arguments.rows - corner.x};
  const TileSums sums = multiply_tile(slabs, tokens, weights, long(columns), thread_index);
  TileSums gates = {};
  if (gate_format >= 0) {
    const WeightLines gate = {{gate_values, gate_scales, gate_format, columns, corner.x}, weights.count};
    gates = multiply_tile(slabs, tokens, gate, long(columns), thread_index);
  }
#pragma unroll
  for (uint i = 0; i < TileSums::count; ++i) {
    const uint2 place = TileSums::place(i, thread_index);
    if (place.x >= weights.count || place.y >= tokens.count) continue;
    const float factor = has_norm ? factors[place.y] : 1.0f;
    float result = sums.of[i] * factor;
    if (gate_format >= 0) result *= silu(gates.of[i] * factor);
    const ulong index = ulong(corner.y + place.y) * arguments.rows + corner.x + place.x;
    out[index] = has_residual ? result + residual[index] : result;
  }
}
