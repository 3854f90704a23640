// What the threads of a group do together, on CUDA. lanes_cpu.h has the same operations.
//
// CUDA does not promise that lanes which parted come together again, so `__activemask()` cannot tell which lanes Metal
// would have active. Instead each thread keeps that mask itself, and the translator's marks update it by voting.
#pragma once

#include "stdlib/traits.h"

namespace anymetal::lanes {

constexpr unsigned all_lanes = 0xffffffffU;

/// Whether a block runs one group after another. A thread that returns from the kernel then does not exit, so the
/// hardware no longer excuses it from votes and barriers.
#ifdef ANYMETAL_GROUP_LOOP
constexpr bool loops_over_groups = true;
#else
constexpr bool loops_over_groups = false;
#endif

ANYMETAL_INLINE unsigned index() {
  return threadIdx.x % 32;
}

/// In shared memory, since nothing else is private to a thread and yet reaches functions that are not inlined.
/// It is 0 once the thread is returning from the kernel.
ANYMETAL_INLINE unsigned& active_mask() {
  __shared__ unsigned masks[1024];
  return masks[threadIdx.x];
}

/// Threads that have exited, or that the block lacks, take no part in a vote.
ANYMETAL_INLINE void start() {
  const unsigned present = __ballot_sync(all_lanes, true);
  active_mask() = present;
  // `survivors` must not see what the previous group left.
  if constexpr (loops_over_groups) __syncwarp(present);
}

/// Waits until each lane of `entered` has either come here or returned from the kernel, and gives the former.
///
/// Lanes tell each other through their masks. That of a running lane has the lane's own bit, that of a returned one is
/// 0, and one that waits here shows `entered` without its own bit.
ANYMETAL_INLINE unsigned survivors(unsigned entered) {
  if ((__activemask() & entered) == entered) return entered;
  volatile unsigned* const masks = &active_mask() - index();
  masks[index()] = entered & ~(1U << index());
  unsigned arrived = entered;
#pragma unroll 1
  for (unsigned rest = entered; rest != 0;) {
    const unsigned lane = __ffs(rest) - 1;
    const unsigned mask = masks[lane];
    if (mask == 0) arrived &= ~(1U << lane);
    if (mask == 0 || mask == (entered & ~(1U << lane))) rest &= rest - 1;
  }
  __syncwarp(arrived);  // All have read the masks.
  masks[index()] = entered;
  __syncwarp(arrived);  // None still seems to wait.
  return arrived;
}

/// Keeps the compiler from moving loads and stores past it. The code around it has no marks, so the mask is the
/// hardware's.
ANYMETAL_INLINE constexpr void catch_up() {
  if (!__builtin_is_constant_evaluated()) __syncwarp(__activemask());
}

template <class T, class = void>
constexpr bool is_condition = false;
template <class T>
constexpr bool is_condition<T, decltype(void(static_cast<bool>(declval<T&>())))> = true;

/// Keeps the lanes that go the same way as this one. A vector is no condition, and its `&&` evaluates both sides.
template <class T>
ANYMETAL_INLINE constexpr T branch(T condition) {
  if constexpr (is_condition<T>) {
    if (!__builtin_is_constant_evaluated()) {
      const bool taken = static_cast<bool>(condition);
      const unsigned takers = __ballot_sync(active_mask(), taken);
      active_mask() &= taken ? takers : ~takers;
    }
  }
  return condition;
}

/// Spans code after which all the lanes that entered it go on.
struct Scope {
  const unsigned entered = active_mask();
  ANYMETAL_INLINE void stay() {}
  ANYMETAL_INLINE ~Scope() { active_mask() = entered; }
};

/// Spans code that lanes may jump out of. Those that go on after it call `stay`.
///
/// A thread that returns from the kernel does not vote: the others may be at a barrier that waits for it to finish.
struct ScopeWithJumps {
  const unsigned entered = active_mask();
  bool stays = false;
  ANYMETAL_INLINE void stay() { stays = true; }
  ANYMETAL_INLINE ~ScopeWithJumps() {
    if (active_mask() == 0) return;
    const unsigned stayers = __ballot_sync(loops_over_groups ? survivors(entered) : entered, stays);
    active_mask() = stays ? stayers : entered;
  }
};

/// Lanes part by the first label that they reach, or by reaching none.
struct SwitchScope : ScopeWithJumps {
  bool has_parted = false;
  ANYMETAL_INLINE void arm(unsigned label) {
    if (!has_parted) active_mask() = __match_any_sync(entered, label);
    has_parted = true;
  }
  ANYMETAL_INLINE ~SwitchScope() { arm(0); }
};

/// Spans a `return` from the kernel.
struct Retirement {
  ANYMETAL_INLINE ~Retirement() {
    if constexpr (loops_over_groups) {
      static_cast<volatile unsigned&>(active_mask()) = 0;
    } else {
      active_mask() = 0;
    }
  }
};

/// `ExpressionScope().leave(expression)` spans an expression with conditional operands.
struct ExpressionScope {
  unsigned entered = 0;

  ANYMETAL_INLINE constexpr ExpressionScope() {
    if (!__builtin_is_constant_evaluated()) entered = active_mask();
  }

  template <class T>
  ANYMETAL_INLINE constexpr T leave(T&& value) const {
    if (!__builtin_is_constant_evaluated()) active_mask() = entered;
    return static_cast<T&&>(value);
  }
};

/// A barrier for the whole block. Unlike with `__syncthreads`, the lanes of a warp may meet it at different places in
/// the code. The form that also votes gives such lanes wrong answers.
ANYMETAL_INLINE void meet_block() {
  asm volatile("barrier.sync 0;" ::: "memory");
}

ANYMETAL_INLINE void threadgroup_barrier() {
  if constexpr (loops_over_groups) {
    meet_block();
    meet_block();
  } else {
    __syncthreads();
  }
}

/// Lets a block run one group after another. Its barriers come in pairs. No thread runs the kernel between the two of a
/// pair, so there all see the same count of finished threads.
class GroupLoop {
 public:
  ANYMETAL_INLINE GroupLoop() {
    if (threadIdx.x == 0) finished() = 0;
    meet_block();
  }

  /// Attends the barriers of the threads that still run, until all have finished and threadgroup memory is free again.
  ANYMETAL_INLINE void finish_group() {
    atomicAdd(&finished(), 1);
    all_finished_ += blockDim.x;
    for (bool is_over = false; !is_over;) {
      meet_block();
      is_over = static_cast<volatile unsigned&>(finished()) == all_finished_;
      meet_block();
    }
  }

 private:
  static ANYMETAL_INLINE unsigned& finished() {
    __shared__ unsigned count;
    return count;
  }

  unsigned all_finished_ = 0;
};

ANYMETAL_INLINE void simdgroup_barrier() {
  __syncwarp(active_mask());
}

ANYMETAL_INLINE unsigned ballot(bool vote) {
  return __ballot_sync(active_mask(), vote);
}

/// Applies `exchange` to each 32-bit word of the value.
template <class T, class F>
ANYMETAL_INLINE T exchange_words(T value, F exchange) {
  if constexpr (sizeof(T) <= 4) {
    using Bits = UnsignedOfSize<sizeof(T)>;
    return bit_cast<T>(static_cast<Bits>(exchange(static_cast<unsigned>(bit_cast<Bits>(value)))));
  } else {
    struct Words {
      unsigned at[sizeof(T) / 4];
    };
    Words words = bit_cast<Words>(value);
#pragma unroll
    for (int i = 0; i < sizeof(T) / 4; ++i) words.at[i] = exchange(words.at[i]);
    return bit_cast<T>(words);
  }
}

template <class T>
ANYMETAL_INLINE T shuffle_among(unsigned active, T value, unsigned source) {
  return exchange_words(value, [=](unsigned word) { return __shfl_sync(active, word, source); });
}

template <class T>
ANYMETAL_INLINE T shuffle(T value, unsigned source) {
  return shuffle_among(active_mask(), value, source);
}

template <class Operation, class T>
ANYMETAL_INLINE T reduce(T value) {
  const unsigned active = active_mask();
  if (active == all_lanes) {
#pragma unroll
    for (int step = 16; step > 0; step /= 2) {
      const T other = exchange_words(value, [=](unsigned word) { return __shfl_xor_sync(all_lanes, word, step); });
      value = Operation::apply(value, other);
    }
    return value;
  }
  T total = shuffle_among(active, value, __ffs(active) - 1);
#pragma unroll 1
  for (unsigned rest = active & (active - 1); rest != 0; rest &= rest - 1) {
    total = Operation::apply(total, shuffle_among(active, value, __ffs(rest) - 1));
  }
  return total;
}

template <class Operation, bool Inclusive, class T>
ANYMETAL_INLINE T scan(T value) {
  const unsigned active = active_mask();
  T prefix = T(Operation::identity);
  if (active == all_lanes) {
    const auto from_below = [&](int step) {
      return exchange_words(value, [=](unsigned word) { return __shfl_up_sync(all_lanes, word, step); });
    };
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      const T other = from_below(step);
      if (index() >= step) value = Operation::apply(other, value);
    }
    if (Inclusive) return value;
    const T other = from_below(1);
    return index() == 0 ? prefix : other;
  }
#pragma unroll 1
  for (unsigned rest = active; rest != 0; rest &= rest - 1) {
    const unsigned source = __ffs(rest) - 1;
    const T other = shuffle_among(active, value, source);
    if (source < index() + Inclusive) prefix = Operation::apply(prefix, other);
  }
  return prefix;
}

}  // namespace anymetal::lanes
