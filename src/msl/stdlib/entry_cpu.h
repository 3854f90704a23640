// Runs a kernel's threads on the CPU. `run` takes a Thread.
#pragma once

#include "stdlib/entry.h"

#if defined(__x86_64__) && !defined(__clang__)
// Real kernels move vectors through misaligned pointers. g++ has no flag for that, and its assembler only since 2.38.
#define ANYMETAL_REPLACE(aligned, unaligned) \
  asm(".macro " #aligned " operands:vararg\n" #unaligned " \\operands\n.endm");
ANYMETAL_REPLACE(movaps, movups)
ANYMETAL_REPLACE(movdqa, movdqu)
ANYMETAL_REPLACE(vmovaps, vmovups)
ANYMETAL_REPLACE(vmovdqa, vmovdqu)
ANYMETAL_REPLACE(vmovdqa32, vmovdqu32)
ANYMETAL_REPLACE(vmovdqa64, vmovdqu64)
#endif

namespace anymetal {

/// For kernels whose threads never wait: the innermost loop is over x, and the compiler can vectorise it.
template <class Run>
ANYMETAL_INLINE void run_groups(const abi::Launch launch, unsigned long first, unsigned long end, Run run) {
  abi::Group group(launch, first);
  for (; first < end; ++first, group.advance(launch)) {
    const Size size = Thread::size_from(group.size);
    Thread thread(launch, Thread::size_from(group.position), size);
    const unsigned left = group.position[0] * launch.group_size[0];
    const unsigned right = left + size.x;
    for (unsigned z = 0; z < size.z; ++z) {
      for (unsigned y = 0; y < size.y; ++y) {
        // Counting in the grid's own coordinate shows the compiler that it does not wrap.
        for (unsigned x = left; x < right; ++x) {
          thread.place({x - left, y, z}, (z * size.y + y) * size.x + x - left);
          thread.thread_position_in_grid.x = x;
          run(thread);
        }
      }
    }
  }
}

template <class Run>
ANYMETAL_INLINE void run_lane(const abi::Launch& launch, const abi::Group* group, abi::Lane* lane, Run run) {
  lanes::current = lane;
  Thread thread(launch, Thread::size_from(group->position), Thread::size_from(group->size));
  thread.place(lane->index);
  run(thread);
}

}  // namespace anymetal
