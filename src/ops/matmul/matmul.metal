#include "common/elements.metal"
#include "common/tiles.metal"
#include "common/walk.metal"
#include "matmul/arguments.h"

// The rows of `a` or the columns of `b` that one tile needs.
template <class T>
struct Lines {
  const device T* start;
  long count;
  long line_step;
  long depth_step;
  long depth;

  // Neighbouring threads read neighbouring elements.
  void load(threadgroup T* slab, long first, uint thread_index) const {
    const bool along_depth = abs(depth_step) < abs(line_step);
#pragma unroll
    for (uint i = 0; i < tile_side * slab_depth; i += tile_threads) {
      const uint line = along_depth ? (i + thread_index) / slab_depth : (i + thread_index) % tile_side;
      const uint term = along_depth ? (i + thread_index) % slab_depth : (i + thread_index) / tile_side;
      const bool is_inside = long(line) < count && first + long(term) < depth;
      slab[line * slab_pitch + term] =
          is_inside ? start[long(line) * line_step + (first + long(term)) * depth_step] : T(0.0f);
    }
  }
};

// One group for each tile.
template <class T>
kernel void matmul(const device T* a, const device T* b, device uchar* out, constant Walk& walk,
                   constant MatmulArguments& arguments, uint tile [[threadgroup_position_in_grid]],
                   uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup T slabs[2 * slab_size];
  const Offsets offsets = offsets_at(walk, tile);
  const long depth = arguments.depth;
  const Lines<T> rows = {a + offsets.of[0], offsets.of[3], arguments.a_row_step, arguments.a_depth_step, depth};
  const Lines<T> columns = {b + offsets.of[1], offsets.of[4], arguments.b_column_step, arguments.b_depth_step, depth};
  const TileSums sums = multiply_tile(slabs, rows, columns, depth, thread_index);
#pragma unroll
  for (uint i = 0; i < TileSums::count; ++i) {
    const long2 place = long2(TileSums::place(i, thread_index));
    if (place.x >= columns.count || place.y >= rows.count) continue;
    const long index = offsets.of[2] + place.y * arguments.out_row_step + place.x * arguments.out_column_step;
    store_float(out, index, arguments.result_type, sums.of[i] * arguments.scale);
  }
}

template [[host_name("matmul_float16")]] kernel decltype(matmul<half>) matmul<half>;
template [[host_name("matmul_bfloat16")]] kernel decltype(matmul<bfloat>) matmul<bfloat>;
template [[host_name("matmul_float32")]] kernel decltype(matmul<float>) matmul<float>;
