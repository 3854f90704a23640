// mma.m16n8k16 and its loads, for sm_80 and later. In its result, a lane holds the rows lane / 4 and lane / 4 + 8, at
// the columns 2 * (lane % 4) and the next.
#ifndef ANYMETAL_OPS_COMMON_TENSOR_CORES_CUH
#define ANYMETAL_OPS_COMMON_TENSOR_CORES_CUH

#include "common/cuda_device.cuh"

template <bool bfloat>
__device__ inline uint pack_pair(float low, float high) {
  uint pair;
  if (bfloat) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

#define ANYMETAL_MMA(type)                                                   \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

template <bool bfloat>
__device__ inline void multiply_add(float (&sums)[4], const uint (&a)[4], uint b0, uint b1) {
  if (bfloat) {
    ANYMETAL_MMA("bf16");
  } else {
    ANYMETAL_MMA("f16");
  }
}

// Four 8 x 8 matrices. Lane i names row i % 8 of matrix i / 8.
template <bool transposed>
__device__ inline uint4 load_matrices(const uint4* row) {
  const uint address = __cvta_generic_to_shared(row);
  uint4 m;
  if (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
                 : "r"(address)
                 : "memory");
  }
  return m;
}

// Starts a copy to shared memory, of zeros if the source is not wanted.
__device__ inline void start_copy(uint4* target, const void* source, bool is_wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(uint(__cvta_generic_to_shared(target))),
               "l"(source), "r"(is_wanted ? 16 : 0)
               : "memory");
}

// Until those of the whole block have arrived.
__device__ inline void wait_for_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

#endif
