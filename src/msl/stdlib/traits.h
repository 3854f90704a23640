// <metal_type_traits>, and the basics that the rest of the library is written with.
#pragma once

#ifdef __CUDACC_RTC__
#define ANYMETAL_INLINE __forceinline__
#define ANYMETAL_THREADGROUP __shared__ __attribute__((aligned(16)))
#define ANYMETAL_OFFSET_OF(Type, field) __INTADDR__(&static_cast<Type*>(nullptr)->field)
#else
#define ANYMETAL_INLINE inline __attribute__((always_inline))
// All threads of a group run on one thread of the host.
#define ANYMETAL_THREADGROUP static thread_local __attribute__((aligned(16)))
#define ANYMETAL_OFFSET_OF(Type, field) __builtin_offsetof(Type, field)
#endif

// check_cpu.h gives these their meaning: a call of the checker, and a function whose accesses it does not see.
#ifndef ANYMETAL_CHECK
#define ANYMETAL_CHECK(call)
#define ANYMETAL_UNSEEN ANYMETAL_INLINE
#endif

namespace msl::metal {

template <class T, T V>
struct integral_constant {
  using value_type = T;
  using type = integral_constant;
  static constexpr T value = V;
  constexpr operator T() const { return V; }
  constexpr T operator()() const { return V; }
};
template <bool V>
using bool_constant = integral_constant<bool, V>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

// clang-format off
template <class T> T&& declval();

template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool V, class T = void> using enable_if_t = typename enable_if<V, T>::type;

template <bool, class T, class> struct conditional { using type = T; };
template <class T, class F> struct conditional<false, T, F> { using type = F; };
template <bool V, class T, class F> using conditional_t = typename conditional<V, T, F>::type;

template <class, class> struct is_same : false_type {};
template <class T> struct is_same<T, T> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;

#define ANYMETAL_REMOVE(name, Pattern)                           \
  template <class T> struct name { using type = T; };            \
  template <class T> struct name<Pattern> { using type = T; };   \
  template <class T> using name##_t = typename name<T>::type;
ANYMETAL_REMOVE(remove_const, const T)
ANYMETAL_REMOVE(remove_volatile, volatile T)
ANYMETAL_REMOVE(remove_pointer, T*)
ANYMETAL_REMOVE(remove_reference, T&)
ANYMETAL_REMOVE(remove_extent, T[])
template <class T> struct remove_pointer<T* const> { using type = T; };
template <class T> struct remove_reference<T&&> { using type = T; };
template <class T, decltype(sizeof(0)) N> struct remove_extent<T[N]> { using type = T; };
template <class T> struct remove_cv : remove_const<remove_volatile_t<T>> {};
template <class T> using remove_cv_t = typename remove_cv<T>::type;
// clang-format on

}  // namespace msl::metal

namespace anymetal {

using msl::metal::conditional_t;
using msl::metal::declval;
using msl::metal::enable_if_t;
using msl::metal::is_same_v;
using msl::metal::remove_cv_t;

template <class T>
using Plain = remove_cv_t<msl::metal::remove_reference_t<T>>;

// Apple's library has no `void_t`, and sources add their own.
template <class...>
using Void = void;

template <bool Condition>
using Require = enable_if_t<Condition, int>;

template <class T, class... Choices>
constexpr bool is_one_of = (is_same_v<T, Choices> || ...);

// Argument-dependent lookup searches the namespace of a type. These have one with only operators in it, or our helpers
// would take over calls to users' functions of the same names.
namespace types {
template <class Format>
struct Float16;
struct HalfFormat;
struct BfloatFormat;
template <class T, int N>
struct Components;
template <class T, int N>
struct Vector;
template <class T, int N, class = Vector<T, N>>
struct PackedVector;
template <class T, int Columns, int Rows>
struct Matrix;
}  // namespace types

using types::BfloatFormat;
using types::Components;
using types::Float16;
using types::HalfFormat;
using types::PackedVector;
using types::Vector;
using Half = Float16<HalfFormat>;
using Bfloat = Float16<BfloatFormat>;

/// MSL's `char` is signed. NVRTC follows its host, where it may not be.
using Char = conditional_t<(static_cast<char>(-1) < 0), char, signed char>;

template <class T>
constexpr bool is_signed_integer = is_one_of<T, char, signed char, short, int, long>;
template <class T>
constexpr bool is_unsigned_integer = is_one_of<T, bool, unsigned char, unsigned short, unsigned, unsigned long>;
template <class T>
constexpr bool is_integer = is_signed_integer<T> || is_unsigned_integer<T>;
template <class T>
constexpr bool is_float16 = is_one_of<T, Half, Bfloat>;
template <class T>
constexpr bool is_floating = is_same_v<T, float> || is_float16<T>;

template <class To>
void convert_to(To);
template <class From, class To, class = void>
constexpr bool is_convertible = false;
template <class From, class To>
constexpr bool is_convertible<From, To, decltype(convert_to<To>(declval<From>()))> = true;

/// Integers and unscoped enumerations, which take part in arithmetic as integers.
template <class T, bool = __is_enum(T)>
constexpr bool acts_as_integer = is_integer<T>;
template <class T>
constexpr bool acts_as_integer<T, true> = is_convertible<T, int>;
template <class T>
constexpr bool is_number = acts_as_integer<T> || is_floating<T>;

template <int Bytes>
using UnsignedOfSize =
    conditional_t<Bytes == 1, unsigned char,
                  conditional_t<Bytes == 2, unsigned short, conditional_t<Bytes == 4, unsigned, unsigned long>>>;
template <int Bytes>
using SignedOfSize =
    conditional_t<Bytes == 1, signed char, conditional_t<Bytes == 2, short, conditional_t<Bytes == 4, int, long>>>;

template <class To, class From>
ANYMETAL_INLINE constexpr To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

/// Sees scalars, vectors and packed vectors alike.
template <class T>
struct Shape {
  using Element = T;
  using Unpacked = T;
  static constexpr int width = 1;
};
template <class T, int N>
struct Shape<Vector<T, N>> {
  using Element = T;
  using Unpacked = Vector<T, N>;
  static constexpr int width = N;
};
template <class T, int N>
struct Shape<PackedVector<T, N>> : Shape<Vector<T, N>> {};

template <class T>
using Element = typename Shape<remove_cv_t<T>>::Element;
template <class T>
using Unpacked = typename Shape<remove_cv_t<T>>::Unpacked;
template <class T>
constexpr int width = Shape<remove_cv_t<T>>::width;

/// `T` with other components.
template <class T, class Scalar>
using Like = conditional_t<width<T> == 1, Scalar, Vector<Scalar, width<T>>>;

}  // namespace anymetal

namespace msl::metal {

// As in Apple's library, the arithmetic traits of a vector are those of its components.
// clang-format off
#define ANYMETAL_PREDICATE(name, ...)                                   \
  template <class T> struct name : bool_constant<(__VA_ARGS__)> {};     \
  template <class T> constexpr bool name##_v = name<T>::value;
ANYMETAL_PREDICATE(is_integral, anymetal::is_integer<anymetal::Element<T>>)
ANYMETAL_PREDICATE(is_floating_point, anymetal::is_floating<anymetal::Element<T>>)
ANYMETAL_PREDICATE(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
ANYMETAL_PREDICATE(is_unsigned, anymetal::is_unsigned_integer<anymetal::Element<T>>)
ANYMETAL_PREDICATE(is_signed, is_arithmetic_v<T> && !is_unsigned_v<T>)
ANYMETAL_PREDICATE(is_void, is_same_v<remove_cv_t<T>, void>)
ANYMETAL_PREDICATE(is_enum, __is_enum(T))
ANYMETAL_PREDICATE(is_const, !is_same_v<T, remove_const_t<T>>)
ANYMETAL_PREDICATE(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
ANYMETAL_PREDICATE(is_reference, !is_same_v<T, remove_reference_t<T>>)
ANYMETAL_PREDICATE(is_array, !is_same_v<T, remove_extent_t<T>>)
ANYMETAL_PREDICATE(is_volatile, !is_same_v<T, remove_volatile_t<T>>)
ANYMETAL_PREDICATE(is_union, __is_union(T))
ANYMETAL_PREDICATE(is_class, __is_class(T) && !is_arithmetic_v<T>)
ANYMETAL_PREDICATE(is_scalar, (is_arithmetic_v<T> && anymetal::width<T> == 1) || is_enum_v<T> || is_pointer_v<T>)

template <class... B> struct conjunction : bool_constant<(bool(B::value) && ...)> {};
template <class... B> struct disjunction : bool_constant<(bool(B::value) || ...)> {};
template <class B> struct negation : bool_constant<!bool(B::value)> {};
template <class... B> constexpr bool conjunction_v = conjunction<B...>::value;
template <class... B> constexpr bool disjunction_v = disjunction<B...>::value;
template <class B> constexpr bool negation_v = negation<B>::value;
template <class... B> using _conjunction = conjunction<B...>;
template <class... B> using _disjunction = disjunction<B...>;

#define ANYMETAL_TRANSFORM(name, ...)                             \
  template <class T> struct name { using type = __VA_ARGS__; };   \
  template <class T> using name##_t = typename name<T>::type;
ANYMETAL_TRANSFORM(add_const, const T)
ANYMETAL_TRANSFORM(add_volatile, volatile T)
ANYMETAL_TRANSFORM(add_cv, const volatile T)
ANYMETAL_TRANSFORM(remove_addrspace, T)
ANYMETAL_TRANSFORM(make_scalar, anymetal::Element<T>)
ANYMETAL_TRANSFORM(underlying_type, __underlying_type(T))

template <class From, class To> struct is_convertible : bool_constant<anymetal::is_convertible<From, To>> {};
template <class From, class To> constexpr bool is_convertible_v = is_convertible<From, To>::value;

template <class T, class = enable_if_t<is_integral_v<T>>>
struct make_unsigned { using type = anymetal::Like<T, anymetal::UnsignedOfSize<sizeof(anymetal::Element<T>)>>; };
template <class T> using make_unsigned_t = typename make_unsigned<T>::type;
template <class T, class = enable_if_t<is_integral_v<T>>>
struct make_signed { using type = anymetal::Like<T, anymetal::SignedOfSize<sizeof(anymetal::Element<T>)>>; };
template <class T> using make_signed_t = typename make_signed<T>::type;
// clang-format on

}  // namespace msl::metal
