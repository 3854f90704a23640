// Matrix products on SIMD-group matrices.
#pragma once
#include <metal_simdgroup_matrix>
#include <metal_stdlib>

#include "common/tiles.h"
using namespace metal;

// A lane holds the element of an 8 x 8 matrix at this column and row, and the next one in the row.
inline uint2 place_in_matrix(uint lane) {
  return uint2((lane >> 1 & 4) | (lane << 1 & 2), (lane >> 2 & 4) | (lane >> 1 & 3));
}

inline simdgroup_float8x8 zero_matrix() {
  return make_filled_simdgroup_matrix<float, 8, 8>(0.0f);
}

// A slab has `slab_depth` terms for each row, or for each column, of a tile. The padding spreads its lines over the
// memory banks.
enum { slab_depth = 16, slab_pitch = slab_depth + 4, slab_size = tile_side * slab_pitch };
// Sums start afresh after this many terms, so that the error of a deep product stays small.
constant long run_depth = 512;

// A thread's share of a tile. Each of the four SIMD groups has a quarter.
struct TileSums {
  enum { count = 32 };
  float of[count];

  // The column and row of `of[i]`.
  static uint2 place(uint i, uint thread_index) {
    const uint quarter = thread_index / 32;
    return uint2(quarter % 2 * 32 + i / 2 % 4 * 8 + i % 2, quarter / 2 * 32 + i / 8 * 8) +
           place_in_matrix(thread_index % 32);
  }
};

// All `tile_threads` threads of a group call this. `slabs` has room for two. `rows` and `columns` fill one each with
// `load(slab, first_term, thread_index)`, with zeros beyond their edges.
template <class T, class Rows, class Columns>
inline TileSums multiply_tile(threadgroup T* slabs, Rows rows, Columns columns, long depth, uint thread_index) {
  const threadgroup T* own_rows = slabs + thread_index / 64 * 32 * slab_pitch;
  const threadgroup T* own_columns = slabs + slab_size + thread_index / 32 % 2 * 32 * slab_pitch;
  TileSums totals = {};
  for (long run = 0; run < depth; run += run_depth) {
    simdgroup_float8x8 sums[16];
#pragma unroll
    for (uint i = 0; i < 16; ++i) sums[i] = zero_matrix();
    for (long first = run; first < min(run + run_depth, depth); first += slab_depth) {
      threadgroup_barrier(mem_flags::mem_threadgroup);
      rows.load(slabs, first, thread_index);
      columns.load(slabs + slab_size, first, thread_index);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      for (uint term = 0; term < slab_depth; term += 8) {
        simdgroup_matrix<T, 8, 8> left[4];
        simdgroup_matrix<T, 8, 8> right[4];
#pragma unroll
        for (uint i = 0; i < 4; ++i) {
          simdgroup_load(left[i], own_rows + i * 8 * slab_pitch + term, slab_pitch);
          simdgroup_load(right[i], own_columns + i * 8 * slab_pitch + term, slab_pitch, ulong2(0, 0), true);
        }
#pragma unroll
        for (uint i = 0; i < 16; ++i) simdgroup_multiply_accumulate(sums[i], left[i / 4], right[i % 4], sums[i]);
      }
    }
#pragma unroll
    for (uint i = 0; i < TileSums::count; ++i) totals.of[i] += sums[i / 2].thread_elements()[i % 2];
  }
  return totals;
}
