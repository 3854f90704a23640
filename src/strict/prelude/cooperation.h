// Barriers, atomics, and the functions of SIMD groups and quad groups.
#pragma once

#include "vectors.h"

namespace __msl {

/// What lanes can exchange: no bool, bfloat or 64-bit integer.
template <class T>
using lane_value = when<is_one_of<scalar_of<T>, char, signed char, uchar, short, ushort, int, uint, half, float>, T>;

template <class T>
using same = when<true, T>;

}  // namespace __msl

namespace metal {

enum class mem_flags {
  mem_none = 0,
  mem_device = 1,
  mem_threadgroup = 2,
  mem_texture = 4,
  mem_threadgroup_imageblock = 8,
  mem_object_data = 16
};
constexpr mem_flags operator|(mem_flags a, mem_flags b) {
  return mem_flags(int(a) | int(b));
}
void threadgroup_barrier(mem_flags);
void simdgroup_barrier(mem_flags);

// clang-format off
#define __MSL_EXCHANGE(name, ...) template <class T> __msl::lane_value<T> name(__VA_ARGS__);
#define __MSL_GROUP(group, Bits) \
  struct group##_vote { \
    using vote_t = Bits; \
    explicit constexpr group##_vote(vote_t = 0) {} \
    explicit operator vote_t() const; \
    bool all() const, any() const; \
  }; \
  group##_vote group##_ballot(bool), group##_active_threads_mask(); \
  bool group##_all(bool), group##_any(bool), group##_is_first(), group##_is_helper_thread(); \
  __MSL_EXCHANGE(group##_sum, T) __MSL_EXCHANGE(group##_product, T) \
  __MSL_EXCHANGE(group##_min, T) __MSL_EXCHANGE(group##_max, T) \
  __MSL_EXCHANGE(group##_and, T) __MSL_EXCHANGE(group##_or, T) __MSL_EXCHANGE(group##_xor, T) \
  __MSL_EXCHANGE(group##_prefix_inclusive_sum, T) __MSL_EXCHANGE(group##_prefix_exclusive_sum, T) \
  __MSL_EXCHANGE(group##_prefix_inclusive_product, T) __MSL_EXCHANGE(group##_prefix_exclusive_product, T) \
  __MSL_EXCHANGE(group##_broadcast_first, T) __MSL_EXCHANGE(group##_broadcast, T, ushort) \
  __MSL_EXCHANGE(group##_shuffle, T, ushort) __MSL_EXCHANGE(group##_shuffle_xor, T, ushort) \
  __MSL_EXCHANGE(group##_shuffle_up, T, ushort) __MSL_EXCHANGE(group##_shuffle_down, T, ushort) \
  __MSL_EXCHANGE(group##_shuffle_rotate_up, T, ushort) __MSL_EXCHANGE(group##_shuffle_rotate_down, T, ushort) \
  __MSL_EXCHANGE(group##_shuffle_and_fill_up, T, T, ushort, ushort = 0) \
  __MSL_EXCHANGE(group##_shuffle_and_fill_down, T, T, ushort, ushort = 0)
__MSL_GROUP(simd, ulong)
__MSL_GROUP(quad, ushort)
// clang-format on

template <class T, int Columns, int Rows = Columns>
struct simdgroup_matrix {
  simdgroup_matrix() = default;
  explicit simdgroup_matrix(T);
  __msl_thread vec<T, Columns * Rows>& thread_elements();
  const __msl_thread vec<T, Columns * Rows>& thread_elements() const;
  friend simdgroup_matrix operator*(simdgroup_matrix a, simdgroup_matrix) { return a; }
};
using simdgroup_half8x8 = simdgroup_matrix<half, 8>;
using simdgroup_bfloat8x8 = simdgroup_matrix<bfloat, 8>;
using simdgroup_float8x8 = simdgroup_matrix<float, 8>;

template <class T, int Columns, int Rows = Columns, class U>
simdgroup_matrix<T, Columns, Rows> make_filled_simdgroup_matrix(U);
template <class D, class A, class B>
void simdgroup_multiply(__msl_thread simdgroup_matrix<D, 8>&, simdgroup_matrix<A, 8>, simdgroup_matrix<B, 8>);
template <class D, class A, class B, class C>
void simdgroup_multiply_accumulate(__msl_thread simdgroup_matrix<D, 8>&, simdgroup_matrix<A, 8>, simdgroup_matrix<B, 8>,
                                   simdgroup_matrix<C, 8>);

template <class T>
using uniform = T;
template <class T>
constexpr T make_uniform(T value) {
  return value;
}

enum memory_order { memory_order_relaxed };

template <class T>
struct atomic {
  static_assert(__msl::is_one_of<T, int, uint, bool, ulong, float>,
                "an atomic holds an int, uint, bool, ulong or float");
  T __value;
};
using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;
using atomic_bool = atomic<bool>;
using atomic_ulong = atomic<ulong>;
using atomic_float = atomic<float>;

// clang-format off
#define __MSL_FETCH(space, operation, ...) \
  template <class T> \
  __msl::when<__msl::is_one_of<T, __VA_ARGS__>, T> \
  atomic_fetch_##operation##_explicit(volatile space atomic<T>*, __msl::same<T>, memory_order);

#define __MSL_SHARED_MEMORY(space, ...) \
  template <class T> T atomic_load_explicit(const volatile space atomic<T>*, memory_order); \
  template <class T> void atomic_store_explicit(volatile space atomic<T>*, __msl::same<T>, memory_order); \
  template <class T> T atomic_exchange_explicit(volatile space atomic<T>*, __msl::same<T>, memory_order); \
  template <class T> bool atomic_compare_exchange_weak_explicit( \
      volatile space atomic<T>*, __msl_thread __msl::same<T>*, __msl::same<T>, memory_order, memory_order); \
  __MSL_FETCH(space, add, __VA_ARGS__) __MSL_FETCH(space, sub, __VA_ARGS__) \
  __MSL_FETCH(space, min, int, uint) __MSL_FETCH(space, max, int, uint) \
  __MSL_FETCH(space, and, int, uint) __MSL_FETCH(space, or, int, uint) __MSL_FETCH(space, xor, int, uint) \
  template <class T> \
  void simdgroup_load(__msl_thread simdgroup_matrix<T, 8>&, const space T*, ulong = 8, ulong2 = 0, bool = false); \
  template <class T> void simdgroup_store(simdgroup_matrix<T, 8>, space T*, ulong = 8, ulong2 = 0, bool = false);

// Floats can be added only in device memory.
__MSL_SHARED_MEMORY(__msl_device, int, uint, float)
__MSL_SHARED_MEMORY(__msl_threadgroup, int, uint)
void atomic_min_explicit(volatile __msl_device atomic_ulong*, ulong, memory_order);
void atomic_max_explicit(volatile __msl_device atomic_ulong*, ulong, memory_order);
// clang-format on

}  // namespace metal
