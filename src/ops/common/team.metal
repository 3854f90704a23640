// A team is the threads that work on one row: a threadgroup of whole SIMD groups of 32, or with SOLO one thread. A solo
// kernel has no barrier or SIMD-group function at all, so the CPU runs it as a plain loop.
//
// A fold is a struct with a `State`, its `identity()`, and a commutative `combine`. A source gives its state for an
// index with `at`. Every thread of a team must call the functions here, and each gets the result.
#pragma once
#include "common/total.metal"

struct FloatSum {
  using State = float;
  static float identity() { return 0.0f; }
  static float combine(float a, float b) { return a + b; }
};

// It skips NaN.
struct FloatMax {
  using State = float;
  static float identity() { return -INFINITY; }
  static float combine(float a, float b) { return fmax(a, b); }
};

#ifdef SOLO

struct Team {
  uint number;
  uint part;
  uint member;
  uint size;
};

#define TEAM_PARAMETERS uint2 position [[thread_position_in_grid]]
#define DECLARE_TEAM(team) const Team team = {position.x, position.y, 0, 1}

template <class Fold>
inline typename Fold::State combine_members(Team, typename Fold::State state) {
  return state;
}

#else

struct Team {
  uint number;
  uint part;
  uint member;
  uint size;
  threadgroup long2* scratch;  // Room for a state from each SIMD group.
};

#define TEAM_PARAMETERS                                                                         \
  uint2 group [[threadgroup_position_in_grid]], uint2 local [[thread_position_in_threadgroup]], \
      uint2 group_size [[threads_per_threadgroup]]
#define DECLARE_TEAM(team)              \
  threadgroup long2 team##_scratch[32]; \
  const Team team = {group.x, group.y, local.x, group_size.x, team##_scratch}

// MSL shuffles no 64-bit type.
inline float from_lane_xor(float value, ushort mask) {
  return simd_shuffle_xor(value, mask);
}
inline int from_lane_xor(int value, ushort mask) {
  return simd_shuffle_xor(value, mask);
}
inline long from_lane_xor(long value, ushort mask) {
  return as_type<long>(simd_shuffle_xor(as_type<uint2>(value), mask));
}
inline long2 from_lane_xor(long2 value, ushort mask) {
  return as_type<long2>(simd_shuffle_xor(as_type<uint4>(value), mask));
}

// Written out, since a loop around a SIMD-group function makes other backends track which lanes are active.
template <class Fold>
inline typename Fold::State combine_lanes(typename Fold::State state) {
  state = Fold::combine(state, from_lane_xor(state, 16));
  state = Fold::combine(state, from_lane_xor(state, 8));
  state = Fold::combine(state, from_lane_xor(state, 4));
  state = Fold::combine(state, from_lane_xor(state, 2));
  return Fold::combine(state, from_lane_xor(state, 1));
}
template <>
inline float combine_lanes<FloatSum>(float state) {
  return simd_sum(state);
}

template <class Fold>
inline typename Fold::State combine_members(Team team, typename Fold::State state) {
  state = combine_lanes<Fold>(state);
  if (team.size == 32) return state;
  threadgroup typename Fold::State* scratch = reinterpret_cast<threadgroup typename Fold::State*>(team.scratch);
  const uint lane = team.member % 32;
  threadgroup_barrier(mem_flags::mem_threadgroup);  // An earlier fold may still be reading the scratch.
  if (lane == 0) scratch[team.member / 32] = state;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  return combine_lanes<Fold>(lane < team.size / 32 ? scratch[lane] : Fold::identity());
}

#endif

// One thread's share. Four loads at a time hide the latency of memory, and of the additions on a CPU.
template <class Fold, class Source>
inline typename Fold::State fold_every(long step, Source source, long begin, long end) {
  typename Fold::State state = Fold::identity();
  long i = begin;
#pragma unroll 1
  for (; i + 3 * step < end; i += 4 * step) {
    const typename Fold::State first = Fold::combine(source.at(i), source.at(i + step));
    state = Fold::combine(state, Fold::combine(first, Fold::combine(source.at(i + 2 * step), source.at(i + 3 * step))));
  }
#pragma unroll 1
  for (; i < end; i += step) state = Fold::combine(state, source.at(i));
  return state;
}

template <class Fold, class Source>
inline typename Fold::State fold(Team team, Source source, long begin, long end) {
  return combine_members<Fold>(team, fold_every<Fold>(long(team.size), source, begin + team.member, end));
}

// Plain sums of short runs, which are quick, go into a compensated one.
template <class Source>
inline float accurate_sum(Team team, Source source, long begin, long end) {
  const long run = 64 * long(team.size);
  Total total = {};
  for (long start = begin + team.member; start < end; start += run) {
    total.add(fold_every<FloatSum>(long(team.size), source, start, min(start + run, end)));
  }
  return combine_members<FloatSum>(team, total.value);
}
