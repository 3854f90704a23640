// What the threads of a group do together, on the CPU. lanes_cuda.h has the same operations.
//
// A lane leaves its operand where the scheduler can find it and waits. The operation is then done once for all lanes.
#pragma once

#include "stdlib/cpu_abi.h"
#include "stdlib/traits.h"

namespace anymetal::lanes {

static thread_local abi::Lane* current;

ANYMETAL_INLINE void wait(abi::Lane* lane, abi::Wait reason) {
  lane->wait(lane, reason);
  ANYMETAL_CHECK(resume(lane));
  current = lane;
}

ANYMETAL_INLINE void push(abi::Lane* lane) {
  ++lane->path[lane->depth];
  if (lane->depth + 1 == abi::Lane::max_depth) wait(lane, abi::Wait::PathTooDeep);
  lane->path[++lane->depth] = 0;
}

/// Spans a function body, a branching statement or an iteration, in which lanes may part.
struct Scope {
  ANYMETAL_INLINE Scope() { push(current); }
  ANYMETAL_INLINE ~Scope() { --current->depth; }
};

/// Marks the start of an arm of the innermost scope. Lanes do arms in the order of their numbers.
template <unsigned long Number>
ANYMETAL_INLINE constexpr void arm() {
  if (!__builtin_is_constant_evaluated()) current->path[current->depth] = Number << 32;
}

/// `leave((enter(), expression))` is the scope of an expression with conditional operands.
ANYMETAL_INLINE constexpr void enter() {
  if (!__builtin_is_constant_evaluated()) push(current);
}

template <class T>
ANYMETAL_INLINE constexpr T leave(T&& value) {
  if (!__builtin_is_constant_evaluated()) --current->depth;
  return static_cast<T&&>(value);
}

ANYMETAL_INLINE unsigned index() {
  return current->index % abi::simd_width;
}

ANYMETAL_INLINE void threadgroup_barrier() {
  wait(current, abi::Wait::Threadgroup);
}

template <class T>
ANYMETAL_INLINE T together(T operand, abi::Resolve resolve) {
  abi::Lane* lane = current;
  lane->operand = &operand;
  lane->resolve = resolve;
  ++lane->path[lane->depth];
  wait(lane, abi::Wait::Simdgroup);
  return operand;
}

template <class T>
ANYMETAL_INLINE T& operand(abi::Lane* simdgroup, unsigned lane) {
  return *static_cast<T*>(simdgroup[lane].operand);
}

template <class F>
ANYMETAL_INLINE void for_each(unsigned active, F f) {
  for (; active != 0; active &= active - 1) f(static_cast<unsigned>(__builtin_ctz(active)));
}

ANYMETAL_INLINE void simdgroup_barrier() {
  together(0, [](abi::Lane*, unsigned) {});
}

/// Lets the other lanes run until they wait. The path stays as it is, so the code around this needs no marks.
ANYMETAL_INLINE constexpr void catch_up() {
  if (__builtin_is_constant_evaluated()) return;
  ANYMETAL_CHECK(stop(abi::Stop::CatchUp));
  current->resolve = [](abi::Lane*, unsigned) {};
  wait(current, abi::Wait::Simdgroup);
}

ANYMETAL_INLINE unsigned ballot(bool vote) {
  return together<unsigned>(vote, [](abi::Lane* simdgroup, unsigned active) {
    unsigned votes = 0;
    for_each(active, [&](unsigned lane) { votes |= operand<unsigned>(simdgroup, lane) << lane; });
    for_each(active, [&](unsigned lane) { operand<unsigned>(simdgroup, lane) = votes; });
  });
}

ANYMETAL_INLINE unsigned active_mask() {
  return ballot(true);
}

/// `source` is below 32. MSL leaves the value of an inactive lane undefined; here it is zero.
template <class T>
ANYMETAL_INLINE T shuffle(T value, unsigned source) {
  struct Request {
    T value;
    T result;
    unsigned source;
  };
  const auto resolve = [](abi::Lane* simdgroup, unsigned active) {
    for_each(active, [&](unsigned lane) {
      Request& request = operand<Request>(simdgroup, lane);
      if ((active >> request.source & 1) != 0) request.result = operand<Request>(simdgroup, request.source).value;
    });
  };
  return together(Request{value, T{}, source}, resolve).result;
}

// Reductions and scans combine values in the same order as on CUDA, so that both round alike.
template <class Operation, class T>
ANYMETAL_INLINE T reduce(T value) {
  return together(value, [](abi::Lane* simdgroup, unsigned active) {
    T values[abi::simd_width];
    unsigned count = 0;
    for_each(active, [&](unsigned lane) { values[count++] = operand<T>(simdgroup, lane); });
    if (count == abi::simd_width) {
      for (unsigned step = count / 2; step > 0; step /= 2) {
        for (unsigned i = 0; i < step; ++i) values[i] = Operation::apply(values[i], values[i + step]);
      }
    } else {
      for (unsigned i = 1; i < count; ++i) values[0] = Operation::apply(values[0], values[i]);
    }
    for_each(active, [&](unsigned lane) { operand<T>(simdgroup, lane) = values[0]; });
  });
}

template <class Operation, bool Inclusive, class T>
ANYMETAL_INLINE T scan(T value) {
  return together(value, [](abi::Lane* simdgroup, unsigned active) {
    T prefixes[abi::simd_width + 1] = {T(Operation::identity)};
    T* values = prefixes + 1;
    unsigned count = 0;
    for_each(active, [&](unsigned lane) { values[count++] = operand<T>(simdgroup, lane); });
    if (count == abi::simd_width) {
      for (unsigned step = 1; step < count; step *= 2) {
        for (unsigned i = count - 1; i >= step; --i) values[i] = Operation::apply(values[i - step], values[i]);
      }
    } else {
      for (unsigned i = 0; i < count; ++i) values[i] = Operation::apply(prefixes[i], values[i]);
    }
    const T* next = Inclusive ? values : prefixes;
    for_each(active, [&](unsigned lane) { operand<T>(simdgroup, lane) = *next++; });
  });
}

}  // namespace anymetal::lanes
