#include <metal_stdlib>
using namespace metal;

constant int scale [[function_constant(1)]];
struct Settings {
  half3 unused;
  int shift;
};

kernel void shifted_sum(const device int* x, device int* out, constant Settings& settings, threadgroup int* sums,
                        uint i [[thread_position_in_grid]], uint group [[threadgroup_position_in_grid]],
                        uint simd [[simdgroup_index_in_threadgroup]]) {
  const int sum = simd_sum(x[i]);
  if (simd_is_first()) sums[simd] = sum;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (i % 64 == 0) out[group] = scale * (sums[0] + sums[1]) + settings.shift;
}
