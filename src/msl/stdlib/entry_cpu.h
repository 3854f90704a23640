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

/// The kernel compares its x position with this number in constant memory; see msl/plain_loop.h.
template <class T, unsigned long Offset>
struct Bound {
  const void* buffer;

  ANYMETAL_INLINE T value() const { return *reinterpret_cast<const T*>(static_cast<const char*>(buffer) + Offset); }

  /// Where the positions from `left` on stop being below it.
  ANYMETAL_INLINE unsigned end_within(unsigned left, unsigned right) const {
    if (buffer == nullptr || value() <= 0 || value() <= left) return left;
    return value() < right ? static_cast<unsigned>(value()) : right;
  }
};

struct NoBound {};

/// g++ leaves the loop below a bound scalar. That beats AVX2's masked stores, but not those of AVX-512.
#if defined(__AVX512F__) && !defined(__clang__)
constexpr bool splits_at_bound = false;
#else
constexpr bool splits_at_bound = true;
#endif

/// For kernels whose threads never wait: the innermost loop is over x, and the compiler can vectorise it.
template <bool IgnoresGroups, class Limit, class Run>
ANYMETAL_INLINE void run_groups(const abi::Launch launch, unsigned long first, unsigned long end, Limit bound,
                                Run run) {
  abi::Group group(launch, first);
  for (; first < end; ++first, group.advance(launch)) {
    const Size size = Thread::size_from(group.size);
    Thread thread(launch, Thread::size_from(group.position), size);
    const unsigned left = group.position[0] * launch.group_size[0];
    unsigned right = left + size.x;
    if (IgnoresGroups && size.y * size.z == 1) {
      // The groups along a row make one loop. Taller groups stay apart, because they are tiles that fit the cache.
      const unsigned long joined = msl::metal::min(end - first, 0UL + launch.groups[0] - group.position[0]);
      right = static_cast<unsigned>(msl::metal::min(left + joined * launch.group_size[0], 0UL + launch.threads[0]));
      first += joined - 1;
      group.position[0] += static_cast<unsigned>(joined - 1);
    }
    for (unsigned z = 0; z < size.z; ++z) {
      for (unsigned y = 0; y < size.y; ++y) {
        // Counting in the grid's own coordinate shows the compiler that it does not wrap.
        const auto run_at = [&](unsigned x) __attribute__((always_inline)) {
          thread.place({x - left, y, z}, (z * size.y + y) * size.x + x - left);
          thread.thread_position_in_grid.x = x;
          run(thread);
        };
        unsigned inside = left;
        if constexpr (splits_at_bound && !is_same_v<Limit, NoBound>) {
          inside = bound.end_within(left, right);
          for (unsigned x = left; x < inside; ++x) {
            if (x >= bound.value()) __builtin_unreachable();
            run_at(x);
          }
        }
        for (unsigned x = inside; x < right; ++x) run_at(x);
      }
    }
  }
}

/// Comes before the arguments are loaded, because those loads would be shown to the checker of an earlier launch.
ANYMETAL_INLINE void start_lane([[maybe_unused]] const abi::Launch* launch, abi::Lane* lane) {
  ANYMETAL_CHECK(begin(launch, &lanes::current));
  ANYMETAL_CHECK(resume(lane));
  lanes::current = lane;
}

template <class Run>
ANYMETAL_INLINE void run_lane(const abi::Launch& launch, const abi::Group* group, abi::Lane* lane, Run run) {
  Thread thread(launch, Thread::size_from(group->position), Thread::size_from(group->size));
  thread.place(lane->index);
  run(thread);
}

}  // namespace anymetal
