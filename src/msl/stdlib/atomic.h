// <metal_atomic>. MSL 3.1 has only relaxed ordering.
#pragma once

#include "stdlib/types.h"

namespace anymetal::atomics {

#ifdef __CUDACC_RTC__
template <class T>
using Word = conditional_t<is_same_v<T, unsigned long>, unsigned long long, T>;

template <class T>
ANYMETAL_INLINE T load(const T* address) {
  return *static_cast<const volatile T*>(address);
}

template <class T>
ANYMETAL_INLINE void store(T* address, T value) {
  *static_cast<volatile T*>(address) = value;
}

template <class T>
ANYMETAL_INLINE bool compare_exchange(T* address, T* expected, T desired) {
  const auto wanted = bit_cast<unsigned>(*expected);
  const unsigned found = atomicCAS(reinterpret_cast<unsigned*>(address), wanted, bit_cast<unsigned>(desired));
  *expected = bit_cast<T>(found);
  return found == wanted;
}

#define ANYMETAL_ATOMIC(name, cuda, operand, host)                      \
  template <class T>                                                    \
  ANYMETAL_INLINE T name(T* address, T value) {                         \
    return cuda(reinterpret_cast<Word<T>*>(address), Word<T>(operand)); \
  }
#else
template <class T>
ANYMETAL_UNSEEN T load_unseen(const T* address) {
  T value;
  __atomic_load(address, &value, __ATOMIC_RELAXED);
  return value;
}

template <class T>
ANYMETAL_UNSEEN void store_unseen(T* address, T value) {
  __atomic_store(address, &value, __ATOMIC_RELAXED);
}

template <class T>
ANYMETAL_UNSEEN bool compare_exchange_unseen(T* address, T* expected, T desired) {
  return __atomic_compare_exchange(address, expected, &desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

template <class T>
ANYMETAL_INLINE T load(const T* address) {
  ANYMETAL_CHECK(touch(abi::Touch::AtomicRead, address, sizeof(T)));
  return load_unseen(address);
}

template <class T>
ANYMETAL_INLINE void store(T* address, T value) {
  ANYMETAL_CHECK(touch(abi::Touch::AtomicWrite, address, sizeof(T)));
  store_unseen(address, value);
}

template <class T>
ANYMETAL_INLINE bool compare_exchange(T* address, T* expected, T desired) {
  ANYMETAL_CHECK(touch(abi::Touch::AtomicUpdate, address, sizeof(T)));
  return compare_exchange_unseen(address, expected, desired);
}

template <class T, class F>
ANYMETAL_INLINE T update(T* address, F f) {
  ANYMETAL_CHECK(touch(abi::Touch::AtomicUpdate, address, sizeof(T)));
  T old = load_unseen(address);
  while (!compare_exchange_unseen<T>(address, &old, f(old))) {
  }
  return old;
}

#define ANYMETAL_ATOMIC(name, cuda, operand, host)                        \
  template <class T>                                                      \
  ANYMETAL_INLINE T name(T* address, T value) {                           \
    return update(address, [=]([[maybe_unused]] T old) { return host; }); \
  }
#endif

// clang-format off
ANYMETAL_ATOMIC(exchange, atomicExch, value, value)
ANYMETAL_ATOMIC(fetch_add, atomicAdd, value, old + value)
ANYMETAL_ATOMIC(fetch_sub, atomicAdd, -value, old - value)
ANYMETAL_ATOMIC(fetch_and, atomicAnd, value, old & value)
ANYMETAL_ATOMIC(fetch_or, atomicOr, value, old | value)
ANYMETAL_ATOMIC(fetch_xor, atomicXor, value, old ^ value)
ANYMETAL_ATOMIC(fetch_min, atomicMin, value, value < old ? value : old)
ANYMETAL_ATOMIC(fetch_max, atomicMax, value, value > old ? value : old)
// clang-format on

}  // namespace anymetal::atomics

namespace msl::metal {

enum memory_order { memory_order_relaxed };

template <class T>
struct atomic {
  static_assert(anymetal::is_one_of<T, int, uint, float, bool, ulong>, "there is no atomic of this type");
  using value_type = T;

  atomic() = default;
  atomic(const atomic&) = delete;
  atomic& operator=(const atomic&) = delete;

  ANYMETAL_INLINE T* address() const volatile { return const_cast<T*>(&value); }

 private:
  T value;
};

using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;
using atomic_float = atomic<float>;
using atomic_bool = atomic<bool>;
using atomic_ulong = atomic<ulong>;

template <class T>
ANYMETAL_INLINE T atomic_load_explicit(const volatile atomic<T>* object, memory_order) {
  return anymetal::atomics::load(object->address());
}

template <class T>
ANYMETAL_INLINE void atomic_store_explicit(volatile atomic<T>* object, typename atomic<T>::value_type value,
                                           memory_order) {
  anymetal::atomics::store(object->address(), value);
}

template <class T>
ANYMETAL_INLINE bool atomic_compare_exchange_weak_explicit(volatile atomic<T>* object, T* expected,
                                                           typename atomic<T>::value_type desired, memory_order,
                                                           memory_order) {
  static_assert(sizeof(T) == 4, "compare-and-exchange needs an atomic int, uint or float");
  return anymetal::atomics::compare_exchange(object->address(), expected, desired);
}

#define ANYMETAL_ATOMIC_FUNCTION(Result, name, operation, ...)                                                  \
  template <class T, anymetal::Require<anymetal::is_one_of<T, __VA_ARGS__>> = 0>                                \
  ANYMETAL_INLINE Result name(volatile atomic<T>* object, typename atomic<T>::value_type value, memory_order) { \
    return Result(anymetal::atomics::operation(object->address(), value));                                      \
  }
ANYMETAL_ATOMIC_FUNCTION(T, atomic_exchange_explicit, exchange, int, uint, float)
ANYMETAL_ATOMIC_FUNCTION(T, atomic_fetch_add_explicit, fetch_add, int, uint, float)
ANYMETAL_ATOMIC_FUNCTION(T, atomic_fetch_sub_explicit, fetch_sub, int, uint, float)
ANYMETAL_ATOMIC_FUNCTION(T, atomic_fetch_and_explicit, fetch_and, int, uint)
ANYMETAL_ATOMIC_FUNCTION(T, atomic_fetch_or_explicit, fetch_or, int, uint)
ANYMETAL_ATOMIC_FUNCTION(T, atomic_fetch_xor_explicit, fetch_xor, int, uint)
ANYMETAL_ATOMIC_FUNCTION(T, atomic_fetch_min_explicit, fetch_min, int, uint)
ANYMETAL_ATOMIC_FUNCTION(T, atomic_fetch_max_explicit, fetch_max, int, uint)
ANYMETAL_ATOMIC_FUNCTION(void, atomic_min_explicit, fetch_min, ulong)
ANYMETAL_ATOMIC_FUNCTION(void, atomic_max_explicit, fetch_max, ulong)

}  // namespace msl::metal
