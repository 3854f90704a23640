// What the assertions about a kernel's parameters ask of their types.
#pragma once

#include "vectors.h"

namespace __msl {

enum class memory { none, buffer, group };

template <class T>
constexpr memory pointee_memory = memory::none;
template <class T>
constexpr memory pointee_memory<__local T> = memory::buffer;
template <class T>
constexpr memory pointee_memory<__global T> = memory::buffer;
template <class T>
constexpr memory pointee_memory<__msl_threadgroup T> = memory::group;

template <class T>
constexpr memory memory_of = __is_reference(plain<T>) ? pointee_memory<__remove_reference_t(plain<T>)>
                             : __is_pointer(plain<T>) ? pointee_memory<__remove_pointer(plain<T>)>
                                                      : memory::none;

/// A struct may gather built-in arguments or resources.
template <class T>
constexpr bool is_struct = __is_class(plain<T>) && size_of<plain<T>> == 1;

template <class T>
constexpr bool is_index = is_one_of<plain<T>, ushort, uint>;
template <class T>
constexpr bool is_position = is_one_of<plain<T>, ushort, ushort2, ushort3, uint, uint2, uint3>;
template <class A, class B>
constexpr bool dimensions_agree = !is_position<A> || !is_position<B> || size_of<plain<A>> == size_of<plain<B>>;

template <class T>
constexpr bool is_scalar_or_vector = __is_arithmetic(scalar_of<plain<T>>) || __is_enum(plain<T>);

}  // namespace __msl
