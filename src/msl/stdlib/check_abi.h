// What a kernel compiled for checking shares with the checker. Both sides include this file.
#pragma once

#include "cpu_abi.h"

namespace anymetal::abi {

/// Each thread's stack lies in one aligned block of this size, so that one comparison tells its own variables.
constexpr unsigned long checked_stack_size = 1UL << 20;

enum class Touch : unsigned char { Read, Write, AtomicRead, AtomicWrite, AtomicUpdate };

/// What a thread is about to wait at. Any other wait is a SIMD-group function.
enum class Stop : unsigned char { ThreadgroupBarrier, SimdgroupBarrier, CatchUp, QuadFunction };

/// The bits of `mem_flags`.
constexpr unsigned orders_device = 1;
constexpr unsigned orders_threadgroup = 2;

/// The start of a stack frame, on x86-64 and on AArch64.
struct Frame {
  const Frame* caller;
  const void* return_address;
};

/// Which bytes of a type are surely no padding: the first `data` of every `period`. In a struct, those are the ones
/// at multiples of its alignment.
struct Filling {
  unsigned long period = 1;
  unsigned long data = 1;

  constexpr bool is_data(unsigned long offset) const { return data == period || offset % period < data; }
};

struct ThreadgroupVariable {
  const void* identity;
  const char* name;
  unsigned long size;
  Filling filling;
};

/// A call that is given an invalid access may end the thread instead of returning.
struct Checker {
  void (*touch)(Checker*, Touch, const volatile void* address, unsigned long size, const Frame*);
  void (*misaligned)(Checker*, const void* address, unsigned long alignment, const Frame*);
  void (*stop)(Checker*, Stop, unsigned memory_flags, const Frame*);
  /// Where the running group keeps the variable.
  void* (*place)(Checker*, const ThreadgroupVariable&);
  /// The thread that runs. The kernel sets it.
  const Lane* lane;
  /// Where the library keeps that for itself.
  const void* lane_variable;
  /// Whether that thread is doing its share of a `simdgroup_load` or `simdgroup_store`.
  bool in_matrix;
};

struct CheckedLaunch : Launch {
  Checker* checker;
};

}  // namespace anymetal::abi
