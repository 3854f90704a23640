// What the threads of a group do together, on CUDA. lanes_cpu.h has the same interface.
//
// The active lanes are those of `__activemask()`. CUDA does not promise that lanes which parted come together again, so
// the translator marks the places where they must.
#pragma once

#include "stdlib/traits.h"

namespace anymetal::lanes {

constexpr unsigned all_lanes = 0xffffffffU;

ANYMETAL_INLINE unsigned active_mask() {
  return __activemask();
}

/// The lanes that entered a scope together leave it together, by whichever exit. A scope never holds a threadgroup
/// barrier, at which some would wait while the others wait here.
struct Scope {
  const unsigned entered = active_mask();
  ANYMETAL_INLINE ~Scope() { __syncwarp(entered); }
};

/// For places that every lane reaches unless it has returned from the kernel.
ANYMETAL_INLINE void converge() {
  __syncwarp(all_lanes);
}

template <int Number>
ANYMETAL_INLINE void mark() {
  asm volatile("// arm %0" ::"n"(Number));
}

/// Makes the arms of a branch differ, so that the optimiser cannot merge their SIMD-group operations.
template <int Number>
ANYMETAL_INLINE constexpr void arm() {
  if (!__builtin_is_constant_evaluated()) mark<Number>();
}

ANYMETAL_INLINE constexpr void enter() {}

template <class T>
ANYMETAL_INLINE constexpr T leave(T&& value) {
  return static_cast<T&&>(value);
}

ANYMETAL_INLINE unsigned index() {
  return threadIdx.x % 32;
}

ANYMETAL_INLINE void threadgroup_barrier() {
  __syncthreads();
}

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
