// <metal_simdgroup> and the barriers of <metal_compute>. A function added here must also be listed in vocabulary.cpp.
#pragma once

#include "stdlib/math.h"

#ifdef __CUDACC_RTC__
#include "stdlib/lanes_cuda.h"
#else
#include "stdlib/lanes_cpu.h"
#endif

namespace anymetal::lanes {

#define ANYMETAL_LANE_OPERATION(Name, neutral, ...) \
  struct Name {                                     \
    static constexpr int identity = neutral;        \
    template <class T>                              \
    static ANYMETAL_INLINE T apply(T x, T y) {      \
      return T(__VA_ARGS__);                        \
    }                                               \
  };
// clang-format off
ANYMETAL_LANE_OPERATION(Sum, 0, x + y)
ANYMETAL_LANE_OPERATION(Product, 1, x * y)
ANYMETAL_LANE_OPERATION(And, -1, x & y)
ANYMETAL_LANE_OPERATION(Or, 0, x | y)
ANYMETAL_LANE_OPERATION(Xor, 0, x ^ y)
// clang-format on

struct Min {
  template <class T>
  static ANYMETAL_INLINE T apply(T x, T y) {
    return T(msl::metal::min(x, y));
  }
};

struct Max {
  template <class T>
  static ANYMETAL_INLINE T apply(T x, T y) {
    return T(msl::metal::max(x, y));
  }
};

/// A scalar or a vector, unpacked.
template <class T>
using Value = enable_if_t<is_integer<Element<T>> || is_floating<Element<T>>, Unpacked<T>>;

}  // namespace anymetal::lanes

namespace msl::metal {

enum class mem_flags {
  mem_none = 0,
  mem_device = 1,
  mem_threadgroup = 2,
  mem_texture = 4,
  mem_threadgroup_imageblock = 8,
  mem_object_data = 16
};

constexpr mem_flags operator|(mem_flags a, mem_flags b) {
  return static_cast<mem_flags>(static_cast<int>(a) | static_cast<int>(b));
}

// Both targets order all memory at a barrier, which is at least what the flags ask for.
ANYMETAL_INLINE void threadgroup_barrier([[maybe_unused]] mem_flags flags) {
  ANYMETAL_CHECK(stop(anymetal::abi::Stop::ThreadgroupBarrier, unsigned(flags)));
  anymetal::lanes::threadgroup_barrier();
}
ANYMETAL_INLINE void simdgroup_barrier([[maybe_unused]] mem_flags flags) {
  ANYMETAL_CHECK(stop(anymetal::abi::Stop::SimdgroupBarrier, unsigned(flags)));
  anymetal::lanes::simdgroup_barrier();
}

class simd_vote {
 public:
  using vote_t = ulong;

  constexpr explicit simd_vote(vote_t votes = 0) : votes_(votes) {}
  constexpr explicit operator vote_t() const { return votes_; }
  constexpr bool all() const { return uint(votes_) == ~0U; }
  constexpr bool any() const { return uint(votes_) != 0; }

 private:
  vote_t votes_;
};

// clang-format off
ANYMETAL_INLINE simd_vote simd_ballot(bool vote) { return simd_vote(anymetal::lanes::ballot(vote)); }
ANYMETAL_INLINE simd_vote simd_active_threads_mask() { return simd_vote(anymetal::lanes::active_mask()); }
ANYMETAL_INLINE bool simd_any(bool vote) { return anymetal::lanes::ballot(vote) != 0; }
ANYMETAL_INLINE bool simd_all(bool vote) { return anymetal::lanes::ballot(!vote) == 0; }
ANYMETAL_INLINE bool simd_is_first() { return ctz(anymetal::lanes::active_mask()) == anymetal::lanes::index(); }
constexpr bool simd_is_helper_thread() { return false; }
// clang-format on

#define ANYMETAL_SIMD_FUNCTION(name, ...)                 \
  template <class T, class V = anymetal::lanes::Value<T>> \
  ANYMETAL_INLINE V name(T data) {                        \
    namespace lanes = anymetal::lanes;                    \
    return __VA_ARGS__;                                   \
  }
ANYMETAL_SIMD_FUNCTION(simd_sum, lanes::reduce<lanes::Sum, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_product, lanes::reduce<lanes::Product, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_min, lanes::reduce<lanes::Min, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_max, lanes::reduce<lanes::Max, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_and, lanes::reduce<lanes::And, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_or, lanes::reduce<lanes::Or, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_xor, lanes::reduce<lanes::Xor, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_prefix_inclusive_sum, lanes::scan<lanes::Sum, true, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_prefix_exclusive_sum, lanes::scan<lanes::Sum, false, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_prefix_inclusive_product, lanes::scan<lanes::Product, true, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_prefix_exclusive_product, lanes::scan<lanes::Product, false, V>(data))
ANYMETAL_SIMD_FUNCTION(simd_broadcast_first, lanes::shuffle<V>(data, ctz(lanes::active_mask())))

#define ANYMETAL_SIMD_SHUFFLE(name, source)                      \
  template <class T, class V = anymetal::lanes::Value<T>>        \
  ANYMETAL_INLINE V name(T data, ushort n) {                     \
    [[maybe_unused]] const uint lane = anymetal::lanes::index(); \
    return anymetal::lanes::shuffle<V>(data, (source) % 32U);    \
  }
ANYMETAL_SIMD_SHUFFLE(simd_shuffle, n)
ANYMETAL_SIMD_SHUFFLE(simd_broadcast, n)
ANYMETAL_SIMD_SHUFFLE(simd_shuffle_xor, lane ^ n)
ANYMETAL_SIMD_SHUFFLE(simd_shuffle_down, lane + n < 32 ? lane + n : lane)
ANYMETAL_SIMD_SHUFFLE(simd_shuffle_up, lane >= n ? lane - n : lane)
ANYMETAL_SIMD_SHUFFLE(simd_shuffle_rotate_down, lane + n)
ANYMETAL_SIMD_SHUFFLE(simd_shuffle_rotate_up, lane - n)

#define ANYMETAL_SIMD_FILL(name, op)                                                                \
  template <class T, class V = anymetal::lanes::Value<T>>                                           \
  ANYMETAL_INLINE V name(T data, anymetal::Unpacked<T> filling, ushort delta, ushort modulo = 32) { \
    const uint place = anymetal::lanes::index() & (modulo - 1U);                                    \
    const uint source = anymetal::lanes::index() - place + ((place op delta) & (modulo - 1U));      \
    const V shifted = simd_shuffle(data, source);                                                   \
    const V filled = simd_shuffle(filling, source);                                                 \
    return (place op delta) < modulo ? shifted : filled;                                            \
  }
ANYMETAL_SIMD_FILL(simd_shuffle_and_fill_down, +)
ANYMETAL_SIMD_FILL(simd_shuffle_and_fill_up, -)

}  // namespace msl::metal
