// What the tuned CUDA kernels share. NVRTC has no toolkit headers, so 16-bit floats are handled as bits.
#ifndef ANYMETAL_OPS_COMMON_CUDA_DEVICE_CUH
#define ANYMETAL_OPS_COMMON_CUDA_DEVICE_CUH

using uint = unsigned;
using ushort = unsigned short;

constexpr uint all_lanes = 0xffffffffu;
constexpr float largest_float = 3.402823466e+38f;
constexpr float log2_e = 1.44269504088896340736f;

__device__ inline float not_a_number() {
  return __uint_as_float(0x7fc00000u);
}

__device__ inline float minus_infinity() {
  return __uint_as_float(0xff800000u);
}

__device__ inline float half_to_float(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline ushort float_to_half(float value) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

__device__ inline float2 unpack_halves(uint pair) {
  return make_float2(half_to_float(ushort(pair)), half_to_float(ushort(pair >> 16)));
}

// Over each aligned run of `lanes` lanes. The whole warp must call these.
template <int lanes, class T>
__device__ inline T lane_sum(T value) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

template <int lanes, class T>
__device__ inline T lane_max(T value) {
#pragma unroll
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(all_lanes, value, distance));
  }
  return value;
}

// Dependent launch. Both do nothing unless the graph joins the kernels by a programmatic edge.
__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

#endif
