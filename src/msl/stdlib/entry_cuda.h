// Runs one of a kernel's threads on CUDA.
#pragma once

#include "stdlib/entry.h"

namespace anymetal {

/// The same layout as CudaLaunchInfo in module.h.
struct LaunchInfo {
  unsigned threads[3];
  unsigned group_size[3];
  unsigned groups[3];
  unsigned threadgroup_offsets[31];
};

template <int Size>
struct alignas(16) InlineBytes {
  unsigned char bytes[Size];
};

extern __shared__ __attribute__((aligned(16))) unsigned char threadgroup_memory[];

/// An edge group uses the first threads of its block, so that its SIMD groups are packed as Metal packs them.
template <bool FlatGrid, class Run>
ANYMETAL_INLINE void run_thread(const LaunchInfo& launch, Run run) {
  Size group(blockIdx.x, blockIdx.y, blockIdx.z);
  if (FlatGrid) {
    const unsigned row = blockIdx.x / launch.groups[0];
    group = {blockIdx.x % launch.groups[0], row % launch.groups[1], row / launch.groups[1]};
  }
  const Size full = Thread::size_from(launch.group_size);
  const Size size = msl::metal::min(full, Thread::size_from(launch.threads) - group * full);
  if (threadIdx.x >= Thread::volume(size)) return;
  Thread thread(launch, group, size);
  thread.place(threadIdx.x);
  run(thread);
}

}  // namespace anymetal
