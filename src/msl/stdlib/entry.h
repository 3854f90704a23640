// What the generated entry points are made of.
#pragma once

#include "stdlib/metal.h"

namespace anymetal {

using Size = Vector<unsigned, 3>;

/// The values of the built-in arguments, each named after its attribute.
struct Thread {
  Size threads_per_grid;
  Size dispatch_threads_per_threadgroup;
  Size threadgroups_per_grid;
  Size threadgroup_position_in_grid;
  Size threads_per_threadgroup;
  Size thread_position_in_threadgroup;
  Size thread_position_in_grid;
  unsigned thread_index_in_threadgroup;
  unsigned thread_index_in_simdgroup;
  unsigned simdgroup_index_in_threadgroup;
  unsigned simdgroups_per_threadgroup;
  unsigned dispatch_simdgroups_per_threadgroup;
  unsigned thread_index_in_quadgroup;
  unsigned quadgroup_index_in_threadgroup;
  unsigned quadgroups_per_threadgroup;
  unsigned dispatch_quadgroups_per_threadgroup;
  static constexpr unsigned threads_per_simdgroup = 32;
  static constexpr unsigned thread_execution_width = 32;

  static ANYMETAL_INLINE Size size_from(const unsigned* xyz) { return {xyz[0], xyz[1], xyz[2]}; }
  static ANYMETAL_INLINE unsigned volume(Size size) { return size.x * size.y * size.z; }

  template <class Launch>
  ANYMETAL_INLINE Thread(const Launch& launch, Size group, Size size)
      : threads_per_grid(size_from(launch.threads)),
        dispatch_threads_per_threadgroup(size_from(launch.group_size)),
        threadgroups_per_grid(size_from(launch.groups)),
        threadgroup_position_in_grid(group),
        threads_per_threadgroup(size),
        simdgroups_per_threadgroup((volume(size) + 31) / 32),
        dispatch_simdgroups_per_threadgroup((volume(dispatch_threads_per_threadgroup) + 31) / 32),
        quadgroups_per_threadgroup((volume(size) + 3) / 4),
        dispatch_quadgroups_per_threadgroup((volume(dispatch_threads_per_threadgroup) + 3) / 4) {}

  ANYMETAL_INLINE void place(Size position, unsigned index) {
    thread_position_in_threadgroup = position;
    thread_position_in_grid = threadgroup_position_in_grid * dispatch_threads_per_threadgroup + position;
    thread_index_in_threadgroup = index;
    thread_index_in_simdgroup = index % 32;
    simdgroup_index_in_threadgroup = index / 32;
    thread_index_in_quadgroup = index % 4;
    quadgroup_index_in_threadgroup = index / 4;
  }

  ANYMETAL_INLINE void place(unsigned index) {
    const Size size = threads_per_threadgroup;
    if (size.y * size.z == 1) return place({index, 0, 0}, index);
    const unsigned row = index / size.x;
    place({index % size.x, row % size.y, row / size.y}, index);
  }
};

// clang-format off
template <int I, class Function> struct ParameterOf;
template <class First, class... Rest> struct ParameterOf<0, void(First, Rest...)> { using Type = First; };
template <int I, class First, class... Rest>
struct ParameterOf<I, void(First, Rest...)> : ParameterOf<I - 1, void(Rest...)> {};
template <int I, class Function> using Parameter = typename ParameterOf<I, Function>::Type;

template <class P> struct PointeeOf;
template <class T> struct PointeeOf<T*> { using Type = T; };
template <class T> struct PointeeOf<T&> { using Type = T; };
template <class P> using Pointee = typename PointeeOf<P>::Type;
// clang-format on

template <class P>
ANYMETAL_INLINE P memory_argument(const void* address) {
  auto* pointer = static_cast<Pointee<P>*>(const_cast<void*>(address));
  if constexpr (msl::metal::is_reference_v<P>) {
    return *pointer;
  } else {
    return pointer;
  }
}

template <class P, class Value>
ANYMETAL_INLINE P built_in_argument(Value value) {
  static_assert(is_one_of<Element<P>, unsigned, unsigned short> && width<P> <= width<Value>,
                "a built-in argument must be uint or ushort, or for positions and sizes a vector of 2 or 3 of them");
  if constexpr (width<P> == 1) {
    return component(value, 0);
  } else {
    return generate<Element<P>, width<P>>([&](int i) { return component(value, i); });
  }
}

/// Whether `T` is `Count` of `Scalar`, as reflection reported. Of an enumeration or a pointer, only the size is
/// checked.
template <class T, class Scalar, int Count>
constexpr bool holds =
    __is_enum(T) || msl::metal::is_pointer_v<T> ||
    (is_same_v<conditional_t<is_same_v<Element<T>, Char>, signed char, Element<T>>, Scalar> && width<T> == Count);
template <class T, class Scalar>
constexpr bool holds<msl::metal::atomic<T>, Scalar, 1> = is_same_v<T, Scalar>;

template <class T>
using ArrayElement = Plain<decltype(declval<T&>()[0])>;

}  // namespace anymetal
