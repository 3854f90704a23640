// Runs one of a kernel's threads on CUDA.
#pragma once

#include "stdlib/entry.h"

// With these, loads count as invariant, and the compiler may move them ahead of `wait_for_earlier_kernels`.
#define __restrict
#define __restrict__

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

ANYMETAL_INLINE const void* value_or_buffer(const void* argument, bool is_offset, const unsigned char* block) {
  return is_offset ? block + reinterpret_cast<unsigned long>(argument) : argument;
}

extern __shared__ __attribute__((aligned(16))) unsigned char threadgroup_memory[];

/// Dependent launch: a kernel may start while its predecessor still runs, which hides the time to launch it.
ANYMETAL_INLINE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// A thread must call this before it touches memory, and some thread always must: the next kernel waits for this one
/// only.
ANYMETAL_INLINE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// An edge group uses the first threads of its block, so that its SIMD groups are packed as Metal packs them.
template <bool FlatGrid, class Run>
ANYMETAL_INLINE void run_thread(const LaunchInfo& launch, Run run) {
  let_next_kernel_start();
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
  wait_for_earlier_kernels();
  run(thread);
}

/// Adds `step` to `position` modulo `count`, without overflow, and returns the carry.
ANYMETAL_INLINE unsigned advance(unsigned& position, unsigned count, unsigned step) {
  const unsigned left = count - position;
  const bool wraps = step >= left;
  position = wraps ? (step - left) % count : position + step;
  return wraps ? (step - left) / count + 1 : 0;
}

/// For an indirect dispatch, whose groups are all full. Block b runs the groups b, b + gridDim.x, ..., x fastest.
template <class Run>
ANYMETAL_INLINE void run_groups(const LaunchInfo& launch, const unsigned* counts, Run run) {
  let_next_kernel_start();
  wait_for_earlier_kernels();
  struct {
    unsigned threads[3], group_size[3], groups[3];
  } grid;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    grid.groups[axis] = counts[axis];
    grid.group_size[axis] = launch.group_size[axis];
    grid.threads[axis] = grid.groups[axis] * grid.group_size[axis];
    if (grid.groups[axis] == 0) return;
  }
  lanes::GroupLoop loop;
  // Carrying from axis to axis, because the number of groups may not fit even in 64 bits.
  unsigned x = 0, y = 0, z = 0;
#pragma unroll 1
  for (unsigned step = blockIdx.x;; step = gridDim.x) {
    if (advance(z, grid.groups[2], advance(y, grid.groups[1], advance(x, grid.groups[0], step))) != 0) return;
    Thread thread(grid, Size(x, y, z), Thread::size_from(grid.group_size));
    thread.place(threadIdx.x);
    run(thread);
    loop.finish_group();
  }
}

}  // namespace anymetal
