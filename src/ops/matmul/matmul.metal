#include "common/elements.metal"
#include "common/walk.metal"
#include "matmul/arguments.h"

constant int input_type [[function_constant(0)]];

constant uint slab_depth = 16;
// Sums start afresh after this many terms, so that the error of a deep product stays small.
constant long run_depth = 512;
// A slab's rows are padded, so that threads which write down a column use different memory banks.
constant uint slab_pitch = matmul_tile / 4 + 1;

// The rows of `a` or the columns of `b` that one tile needs.
struct Lines {
  const device uchar* memory;
  long start;
  long count;
  long line_step;
  long depth_step;
};

// Copies `slab_depth` elements of each line, with zeros beyond the edges. Neighbouring threads read neighbouring
// elements.
inline void load_slab(threadgroup float4* slab, Lines lines, long first, long depth, uint thread_index) {
  const bool along_depth = abs(lines.depth_step) < abs(lines.line_step);
  const uint lines_at_once = matmul_threads / slab_depth;
  uint line = along_depth ? thread_index / slab_depth : thread_index;
  uint level = along_depth ? thread_index % slab_depth : 0u;
  long index = lines.start + long(line) * lines.line_step + (first + long(level)) * lines.depth_step;
  const long step = along_depth ? long(lines_at_once) * lines.line_step : lines.depth_step;
  const uint line_end = uint(min(lines.count, long(matmul_tile)));
  const uint level_end = uint(min(depth - first, long(slab_depth)));
#pragma unroll
  for (uint i = 0; i < slab_depth; ++i) {
    const float value = line < line_end && level < level_end ? load_float(lines.memory, index, input_type) : 0.0f;
    reinterpret_cast<threadgroup float*>(slab)[level * 4 * slab_pitch + line] = value;
    index += step;
    line += along_depth ? lines_at_once : 0u;
    level += along_depth ? 0u : 1u;
  }
}

// One group for each tile, of which each thread sums 8 by 8 elements.
kernel void matmul(const device uchar* a, const device uchar* b, device uchar* out, constant Walk& walk,
                   constant MatmulArguments& arguments, uint tile [[threadgroup_position_in_grid]],
                   uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float4 a_slab[slab_depth * slab_pitch];
  threadgroup float4 b_slab[slab_depth * slab_pitch];
  const Offsets offsets = offsets_at(walk, tile);
  const Lines rows = {a, offsets.of[0], offsets.of[3], arguments.a_row_step, arguments.a_depth_step};
  const Lines columns = {b, offsets.of[1], offsets.of[4], arguments.b_column_step, arguments.b_depth_step};
  const uint row = thread_index / 8 * 8;
  const uint column = thread_index % 8 * 8;

  float sums[8][8] = {};
  float totals[8][8] = {};
  for (long first = 0; first < arguments.depth; first += slab_depth) {
    load_slab(a_slab, rows, first, arguments.depth, thread_index);
    load_slab(b_slab, columns, first, arguments.depth, thread_index);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint level = 0; level < slab_depth; ++level) {
      const threadgroup float* left = reinterpret_cast<threadgroup float*>(a_slab + level * slab_pitch + row / 4);
      const threadgroup float* right = reinterpret_cast<threadgroup float*>(b_slab + level * slab_pitch + column / 4);
#pragma unroll
      for (uint i = 0; i < 8; ++i) {
#pragma unroll
        for (uint j = 0; j < 8; ++j) sums[i][j] += left[i] * right[j];
      }
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if ((first + slab_depth) % run_depth != 0) continue;
#pragma unroll
    for (uint i = 0; i < 64; ++i) {
      totals[i / 8][i % 8] += sums[i / 8][i % 8];
      sums[i / 8][i % 8] = 0.0f;
    }
  }

  // Through threadgroup memory, so that the sums stay in registers and the stores are a small loop over whole rows.
  threadgroup float* staged = reinterpret_cast<threadgroup float*>(a_slab);
#pragma unroll
  for (uint i = 0; i < 8; ++i) {
#pragma unroll
    for (uint j = 0; j < 8; ++j) staged[row * 8 + column + j] = totals[i][j] + sums[i][j];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (long r = i; r < min(rows.count, long(matmul_tile)) && long(thread_index) < columns.count; r += 8) {
      const long index = offsets.of[2] + r * arguments.out_row_step + long(thread_index) * arguments.out_column_step;
      store_float(out, index, arguments.result_type, staged[r / 8 * matmul_tile + thread_index] * arguments.scale);
    }
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
}
