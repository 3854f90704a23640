// MSL's scalar types and address spaces, in C++ for OpenCL. Nothing in this folder is ever run: it is only declared.
#pragma once

// Apple's clang 17 is LLVM's 19.
#if __clang_major__ >= 19 || (defined(__apple_build_version__) && __clang_major__ >= 17)
#pragma message("anymetal-clang-is-fit")
#endif

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable

// The four spaces must be disjoint, and a struct must be copyable out of each, which rules out OpenCL's __constant.
// Only __global can hold a variable outside functions, so it stands for `constant`.
#define __msl_device __local
#define __msl_constant const __global
#define __msl_thread __private
#define __msl_threadgroup __attribute__((address_space(3)))

// Each space, with the qualifier of a member function. That must be a keyword, and none is left for `threadgroup`.
#define __MSL_EACH_SPACE(X) \
  X(__private, __private) X(__local, __local) X(__global, __global) X(__msl_threadgroup, __generic)

#define __MSL_REFUSE_IF(condition, reason) __attribute__((diagnose_if(condition, reason, "error")))

// OpenCL has types of these names, outside any namespace.
#define atomic_int __msl_name_atomic_int
#define atomic_uint __msl_name_atomic_uint
#define atomic_long __msl_name_atomic_long
#define atomic_ulong __msl_name_atomic_ulong
#define atomic_half __msl_name_atomic_half
#define atomic_float __msl_name_atomic_float
#define atomic_flag __msl_name_atomic_flag

using bfloat = __bf16;
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
using int8_t = signed char;
using uint8_t = uchar;
using int16_t = short;
using uint16_t = ushort;
using int32_t = int;
using uint32_t = uint;
using int64_t = long;
using uint64_t = ulong;
using size_t = ulong;
using ptrdiff_t = long;
using intptr_t = long;
using uintptr_t = ulong;

namespace __msl {

template <bool Condition, class T = int>
struct only_if {};
template <class T>
struct only_if<true, T> {
  using type = T;
};
template <bool Condition, class T = int>
using when = typename only_if<Condition, T>::type;

template <class T>
struct spaceless {
  using type = T;
};
#define __MSL_SPACELESS(space, qualifier) \
  template <class T>                      \
  struct spaceless<space T> {             \
    using type = T;                       \
  };
__MSL_EACH_SPACE(__MSL_SPACELESS)

template <class T>
using plain = __remove_cv(typename spaceless<T>::type);

template <class T, class... Choices>
constexpr bool is_one_of = (__is_same(T, Choices) || ...);

/// A value that is not known while compiling.
template <class T>
plain<T> unknown();
template <class T>
T& storage();

/// Assignment binds more loosely than anything else in an arm of `?:`, so `copy_of() =` needs no closing bracket.
struct copy_of {
  template <class T>
  constexpr T operator=(T value) const {
    return value;
  }
};

/// Clang is silent when it narrows a constant exactly, so this hides the constant from that warning.
constexpr float literal(float value) {
  return __builtin_is_constant_evaluated() ? value : unknown<float>();
}

/// Clang has no conversion between half and bfloat.
template <class To, class From>
constexpr To convert(From value) {
  if constexpr (is_one_of<From, half, bfloat>) {
    return To(float(value));
  } else {
    return To(value);
  }
}

}  // namespace __msl

#define __anymetal_infinity __builtin_inff()
#define __anymetal_nan __builtin_nanf("")

template <class To, class From>
constexpr To as_type(From value) __MSL_REFUSE_IF(sizeof(To) != sizeof(From), "as_type needs two types of one size") {
  if constexpr (sizeof(To) == sizeof(From)) return __builtin_bit_cast(To, value);
}

template <class T>
bool is_function_constant_defined(T);
