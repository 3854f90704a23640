// The quad-group functions of <metal_simdgroup>, as shuffles inside each run of four lanes.
#pragma once

#include "stdlib/simdgroup.h"

namespace anymetal::quads {

ANYMETAL_INLINE unsigned index() {
  return lanes::index() % 4;
}

ANYMETAL_INLINE unsigned ballot(bool vote) {
  ANYMETAL_CHECK(stop(abi::Stop::QuadFunction));
  return lanes::ballot(vote) >> (lanes::index() & ~3U) & 15;
}

template <class T>
ANYMETAL_INLINE T shuffle(T value, unsigned source) {
  ANYMETAL_CHECK(stop(abi::Stop::QuadFunction));
  return lanes::shuffle(value, (lanes::index() & ~3U) | (source & 3));
}

template <class Operation, class T>
ANYMETAL_INLINE T reduce(T value) {
  const unsigned active = ballot(true);
  const auto is_active = [&](unsigned source) { return (active >> source & 1) != 0; };
  const T neighbour = shuffle(value, index() ^ 1);
  if (is_active(index() ^ 1)) value = Operation::apply(value, neighbour);
  const unsigned opposite = index() ^ (is_active(index() ^ 2) ? 2 : 3);
  const T other_pair = shuffle(value, opposite);
  return is_active(opposite) ? Operation::apply(value, other_pair) : value;
}

template <class Operation, bool Inclusive, class T>
ANYMETAL_INLINE T scan(T value) {
  const unsigned active = ballot(true);
  T prefix = T(Operation::identity);
  for (unsigned source = 0; source < 3; ++source) {
    const T other = shuffle(value, source);
    if (source < index() && (active >> source & 1) != 0) prefix = Operation::apply(prefix, other);
  }
  return Inclusive ? Operation::apply(prefix, value) : prefix;
}

}  // namespace anymetal::quads

namespace msl::metal {

class quad_vote {
 public:
  using vote_t = ushort;

  constexpr explicit quad_vote(vote_t votes = 0) : votes_(votes) {}
  constexpr explicit operator vote_t() const { return votes_; }
  constexpr bool all() const { return (votes_ & 15) == 15; }
  constexpr bool any() const { return (votes_ & 15) != 0; }

 private:
  vote_t votes_;
};

// clang-format off
ANYMETAL_INLINE quad_vote quad_ballot(bool vote) { return quad_vote(anymetal::quads::ballot(vote)); }
ANYMETAL_INLINE quad_vote quad_active_threads_mask() { return quad_ballot(true); }
ANYMETAL_INLINE bool quad_any(bool vote) { return anymetal::quads::ballot(vote) != 0; }
ANYMETAL_INLINE bool quad_all(bool vote) { return anymetal::quads::ballot(!vote) == 0; }
ANYMETAL_INLINE bool quad_is_first() { return ctz(anymetal::quads::ballot(true)) == anymetal::quads::index(); }
constexpr bool quad_is_helper_thread() { return false; }
// clang-format on

ANYMETAL_SIMD_FUNCTION(quad_sum, anymetal::quads::reduce<lanes::Sum, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_product, anymetal::quads::reduce<lanes::Product, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_min, anymetal::quads::reduce<lanes::Min, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_max, anymetal::quads::reduce<lanes::Max, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_and, anymetal::quads::reduce<lanes::And, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_or, anymetal::quads::reduce<lanes::Or, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_xor, anymetal::quads::reduce<lanes::Xor, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_prefix_inclusive_sum, anymetal::quads::scan<lanes::Sum, true, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_prefix_exclusive_sum, anymetal::quads::scan<lanes::Sum, false, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_prefix_inclusive_product, anymetal::quads::scan<lanes::Product, true, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_prefix_exclusive_product, anymetal::quads::scan<lanes::Product, false, V>(data))
ANYMETAL_SIMD_FUNCTION(quad_broadcast_first, anymetal::quads::shuffle<V>(data, ctz(anymetal::quads::ballot(true))))

#define ANYMETAL_QUAD_SHUFFLE(name, source)                      \
  template <class T, class V = anymetal::lanes::Value<T>>        \
  ANYMETAL_INLINE V name(T data, ushort n) {                     \
    [[maybe_unused]] const uint lane = anymetal::quads::index(); \
    return anymetal::quads::shuffle<V>(data, source);            \
  }
ANYMETAL_QUAD_SHUFFLE(quad_shuffle, n)
ANYMETAL_QUAD_SHUFFLE(quad_broadcast, n)
ANYMETAL_QUAD_SHUFFLE(quad_shuffle_xor, lane ^ n)
ANYMETAL_QUAD_SHUFFLE(quad_shuffle_down, lane + n < 4 ? lane + n : lane)
ANYMETAL_QUAD_SHUFFLE(quad_shuffle_up, lane >= n ? lane - n : lane)
ANYMETAL_QUAD_SHUFFLE(quad_shuffle_rotate_down, lane + n)
ANYMETAL_QUAD_SHUFFLE(quad_shuffle_rotate_up, lane - n)

#define ANYMETAL_QUAD_FILL(direction)                                                                      \
  template <class T, class V = anymetal::lanes::Value<T>>                                                  \
  ANYMETAL_INLINE V quad_shuffle_and_fill_##direction(T data, anymetal::Unpacked<T> filling, ushort delta, \
                                                      ushort modulo = 4) {                                 \
    return simd_shuffle_and_fill_##direction(data, filling, delta, modulo);                                \
  }
ANYMETAL_QUAD_FILL(down)
ANYMETAL_QUAD_FILL(up)

}  // namespace msl::metal
