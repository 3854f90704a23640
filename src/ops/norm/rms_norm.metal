#include "common/group_reduce.metal"

// One group per row.
kernel void rms_norm(const device float* x, const device float* weight, device float* out, constant uint& columns,
                     constant float& epsilon, uint row [[threadgroup_position_in_grid]],
                     uint thread_index [[thread_index_in_threadgroup]]) {
  threadgroup float scratch[reduction_simd_groups];
  x += ulong(row) * columns;
  out += ulong(row) * columns;
  float squares = 0;
  for (uint i = thread_index; i < columns; i += reduction_threads) squares += x[i] * x[i];
  const float factor = rsqrt(group_sum(squares, scratch, thread_index) / float(columns) + epsilon);
  for (uint i = thread_index; i < columns; i += reduction_threads) out[i] = x[i] * factor * weight[i];
}
