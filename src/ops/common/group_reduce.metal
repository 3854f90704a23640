// Reductions over a threadgroup of `reduction_threads` threads. Every thread must call them, and gets the result.
#include <metal_stdlib>
using namespace metal;

constant uint fewer_threads [[function_constant(9)]];  // For a pipeline whose limit is below the usual size.
constant uint reduction_threads = is_function_constant_defined(fewer_threads) ? fewer_threads : 256;
constant uint reduction_simd_groups = 256 / 32;  // At most.

// Hands lane i the value of SIMD group i, and `identity` to the lanes beyond.
template <class T>
T from_each_simd_group(T value, T identity, threadgroup T* scratch, uint thread_index) {
  const uint lane = thread_index % 32;
  threadgroup_barrier(mem_flags::mem_threadgroup);  // An earlier reduction may still be reading the scratch.
  if (lane == 0) scratch[thread_index / 32] = value;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return lane < reduction_threads / 32 ? scratch[lane] : identity;
}

inline float group_sum(float value, threadgroup float* scratch, uint thread_index) {
  return simd_sum(from_each_simd_group(simd_sum(value), 0.0f, scratch, thread_index));
}

inline uint group_max(uint value, threadgroup uint* scratch, uint thread_index) {
  return simd_max(from_each_simd_group(simd_max(value), 0u, scratch, thread_index));
}
