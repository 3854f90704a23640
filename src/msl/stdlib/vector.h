// Vectors and packed vectors.
#pragma once

#include "stdlib/float16.h"
#include "stdlib/operators.h"

namespace anymetal::types {

// clang-format off
template <class T>
struct Components<T, 2> {
  union { T x, r; };
  union { T y, g; };
};
template <class T>
struct Components<T, 3> {
  union { T x, r; };
  union { T y, g; };
  union { T z, b; };
};
template <class T>
struct Components<T, 4> {
  union { T x, r; };
  union { T y, g; };
  union { T z, b; };
  union { T w, a; };
};
// clang-format on

}  // namespace anymetal::types

namespace anymetal {

/// Component `i` of a vector, or the scalar itself. Unlike `operator[]`, it works in constant expressions.
template <class V>
ANYMETAL_INLINE constexpr Element<V> component(const V& v, [[maybe_unused]] int i) {
  if constexpr (width<V> == 1) {
    return v;
  } else if constexpr (width<V> == 2) {
    return i == 0 ? v.x : v.y;
  } else if constexpr (width<V> == 3) {
    return i == 0 ? v.x : i == 1 ? v.y : v.z;
  } else {
    return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w;
  }
}

/// Component `I` of the arguments laid end to end.
template <class T, int I, class First, class... Rest>
ANYMETAL_INLINE constexpr T concatenated(const First& first, const Rest&... rest) {
  if constexpr (I < width<First>) {
    return static_cast<T>(component(first, I));
  } else {
    return concatenated<T, I - width<First>>(rest...);
  }
}

template <class T, int N, class... Parts>
ANYMETAL_INLINE constexpr Components<T, N> concatenate(const Parts&... parts) {
  const T x = concatenated<T, 0>(parts...);
  const T y = concatenated<T, 1>(parts...);
  if constexpr (N == 2) {
    return {{x}, {y}};
  } else if constexpr (N == 3) {
    return {{x}, {y}, {concatenated<T, 2>(parts...)}};
  } else {
    return {{x}, {y}, {concatenated<T, 2>(parts...)}, {concatenated<T, 3>(parts...)}};
  }
}

template <class T, int N>
ANYMETAL_INLINE constexpr Components<T, N> splat(T value) {
  return concatenate<T, N>(value, value, value, value);
}

/// The vector of `f(0)`, `f(1)` and so on, called in that order.
template <class T, int N, class F>
ANYMETAL_INLINE constexpr Vector<T, N> generate(F f) {
  if constexpr (N == 2) {
    return {f(0), f(1)};
  } else if constexpr (N == 3) {
    return {f(0), f(1), f(2)};
  } else {
    return {f(0), f(1), f(2), f(3)};
  }
}

/// The vector of `f` applied to each component of the vectors.
template <class T, int N, class F, class... V>
ANYMETAL_INLINE constexpr Vector<T, N> zip(F f, V... v) {
  if constexpr (N == 2) {
    return {f(v.x...), f(v.y...)};
  } else if constexpr (N == 3) {
    return {f(v.x...), f(v.y...), f(v.z...)};
  } else {
    return {f(v.x...), f(v.y...), f(v.z...), f(v.w...)};
  }
}

/// A float does not silently become a vector of integers.
template <class From, class T>
constexpr bool splats_implicitly = acts_as_integer<From> || (is_floating<From> && is_floating<T>);

/// What the translator makes of a swizzle on the left of an assignment.
template <class V, int... I>
struct SwizzleTarget {
  using Value = Vector<Element<V>, sizeof...(I)>;
  static_assert(((1 << I) + ...) == ((1 << I) | ...), "a swizzle that is assigned to cannot repeat a component");
  V& target;

  ANYMETAL_INLINE const Value operator=(Value value) const {
    int next = 0;
    ((target[I] = value[next++]), ...);
    return value;
  }

  static ANYMETAL_INLINE constexpr int source_of(int i) { return component(Vector<int, sizeof...(I)>(I...), i); }
  ANYMETAL_INLINE Element<V>& operator[](int i) const { return target[source_of(i)]; }
  template <int... J>
  ANYMETAL_INLINE auto swizzle_target() const {
    static_assert(((J < sizeof...(I)) && ...), "the swizzle names a component that the vector does not have");
    return SwizzleTarget<V, source_of(J)...>{target};
  }
  ANYMETAL_INLINE const Value operator++(int) const {
    const Value old = target.template swizzle<I...>();
    return *this = old + 1, old;
  }
  ANYMETAL_INLINE const Value operator--(int) const {
    const Value old = target.template swizzle<I...>();
    return *this = old - 1, old;
  }

#define ANYMETAL_SWIZZLE_ASSIGNMENT(op)                           \
  ANYMETAL_INLINE const Value operator op##=(Value value) const { \
    return *this = target.template swizzle<I...>() op value;      \
  }
#define ANYMETAL_EACH_ARITHMETIC_OPERATOR(X) X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^) X(<<) X(>>)
  ANYMETAL_EACH_ARITHMETIC_OPERATOR(ANYMETAL_SWIZZLE_ASSIGNMENT)
};

#define ANYMETAL_COMPOUND_ASSIGNMENT(op)                               \
  ANYMETAL_INLINE constexpr Self& operator op##=(Vector<T, N> other) { \
    return *this = *this op other;                                     \
  }

// A read swizzle is const, so that a write which the translator did not recognise fails to compile.
#define ANYMETAL_VECTOR_MEMBERS(Name)                                                                          \
  using Self = Name;                                                                                           \
  Name() = default;                                                                                            \
  template <class S, Require<splats_implicitly<S, T>> = 0>                                                     \
  ANYMETAL_INLINE constexpr Name(S scalar) : Components<T, N>(splat<T, N>(static_cast<T>(scalar))) {}          \
  template <class S, Require<!splats_implicitly<S, T> && is_convertible<S, T>> = 0>                            \
  ANYMETAL_INLINE constexpr explicit Name(S scalar) : Components<T, N>(splat<T, N>(static_cast<T>(scalar))) {} \
  template <class V, Require<width<V> == N && !is_same_v<Element<V>, T>> = 0, class = void>                    \
  ANYMETAL_INLINE constexpr explicit Name(V other) : Components<T, N>(concatenate<T, N>(other)) {}             \
  template <class... Parts, Require<(sizeof...(Parts) > 1) && (width<Parts> + ... + 0) == N> = 0>              \
  ANYMETAL_INLINE constexpr Name(Parts... parts) : Components<T, N>(concatenate<T, N>(parts...)) {}            \
  ANYMETAL_INLINE T& operator[](int i) {                                                                       \
    return reinterpret_cast<T*>(this)[i];                                                                      \
  }                                                                                                            \
  ANYMETAL_INLINE const T& operator[](int i) const {                                                           \
    return reinterpret_cast<const T*>(this)[i];                                                                \
  }                                                                                                            \
  template <int... I>                                                                                          \
  ANYMETAL_INLINE constexpr const Vector<T, sizeof...(I)> swizzle() const {                                    \
    static_assert(((I < N) && ...), "the swizzle names a component that the vector does not have");            \
    return {component(*this, I)...};                                                                           \
  }                                                                                                            \
  template <int... I>                                                                                          \
  ANYMETAL_INLINE SwizzleTarget<Self, I...> swizzle_target() {                                                 \
    static_assert(((I < N) && ...), "the swizzle names a component that the vector does not have");            \
    return {*this};                                                                                            \
  }                                                                                                            \
  ANYMETAL_EACH_ARITHMETIC_OPERATOR(ANYMETAL_COMPOUND_ASSIGNMENT)                                              \
  constexpr Self& operator++() {                                                                               \
    return *this += 1;                                                                                         \
  }                                                                                                            \
  constexpr Self& operator--() {                                                                               \
    return *this -= 1;                                                                                         \
  }                                                                                                            \
  constexpr Self operator++(int) {                                                                             \
    const Self old = *this;                                                                                    \
    ++*this;                                                                                                   \
    return old;                                                                                                \
  }                                                                                                            \
  constexpr Self operator--(int) {                                                                             \
    const Self old = *this;                                                                                    \
    --*this;                                                                                                   \
    return old;                                                                                                \
  }

#define ANYMETAL_BINARY(Result, op, expression)                                        \
  friend ANYMETAL_INLINE constexpr Vector<Result, N> operator op(Vector u, Vector v) { \
    return zip<Result, N>([](T p, T q) { return expression; }, u, v);                  \
  }

#define ANYMETAL_UNARY(Result, op)                                           \
  friend ANYMETAL_INLINE constexpr Vector<Result, N> operator op(Vector v) { \
    return zip<Result, N>([](T p) { return op p; }, v);                      \
  }

namespace types {

#ifdef __clang__
// Only an alignment that is inherited gives way to -fmax-type-align, which lets accesses be misaligned.
template <int Bytes>
struct alignas(Bytes) AlignedTo {};
#define ANYMETAL_VECTOR_HEAD(bytes) \
  Vector:                           \
  Components<T, N>, AlignedTo<bytes>
#else
#define ANYMETAL_VECTOR_HEAD(bytes) alignas(bytes) Vector : Components<T, N>
#endif

template <class T, int N>
struct ANYMETAL_VECTOR_HEAD(sizeof(T) * (N == 3 ? 4 : N)) {
  ANYMETAL_VECTOR_MEMBERS(Vector)

  ANYMETAL_INLINE constexpr Vector(const PackedVector<T, N>& packed) : Components<T, N>(packed) {}

  ANYMETAL_UNARY(T, +)
  ANYMETAL_UNARY(T, -)
  friend ANYMETAL_INLINE constexpr Vector operator~(Vector v) {
    return zip<T, N>([](T p) { return is_same_v<T, bool> ? T(!p) : T(~+p); }, v);
  }
  ANYMETAL_UNARY(bool, !)
  // clang-format off
  ANYMETAL_BINARY(T, +, p + q)
  ANYMETAL_BINARY(T, -, p - q)
  ANYMETAL_BINARY(T, *, p * q)
  ANYMETAL_BINARY(T, /, p / safe_divisor(p, q))
  ANYMETAL_BINARY(T, %, p % safe_divisor(p, q))
  ANYMETAL_BINARY(T, &, p & q)
  ANYMETAL_BINARY(T, |, p | q)
  ANYMETAL_BINARY(T, ^, p ^ q)
  ANYMETAL_BINARY(T, <<, p << shift_count<T>(q))
  ANYMETAL_BINARY(T, >>, p >> shift_count<T>(q))
  ANYMETAL_BINARY(bool, ==, p == q)
  ANYMETAL_BINARY(bool, !=, p != q)
  ANYMETAL_BINARY(bool, <, p < q)
  ANYMETAL_BINARY(bool, <=, p <= q)
  ANYMETAL_BINARY(bool, >, p > q)
  ANYMETAL_BINARY(bool, >=, p >= q)
  ANYMETAL_BINARY(bool, &&, p && q)
  ANYMETAL_BINARY(bool, ||, p || q)
  // clang-format on
};

/// The third argument lets argument-dependent lookup find the operators of `Vector`.
template <class T, int N, class Aligned>
struct PackedVector : Components<T, N> {
  static_assert(sizeof(Aligned) > 0, "instantiates the operators");
  ANYMETAL_VECTOR_MEMBERS(PackedVector)

  ANYMETAL_INLINE constexpr PackedVector(const Vector<T, N>& aligned) : Components<T, N>(aligned) {}
};

}  // namespace types

using types::Float16Result;

// clang-format off
template <class... A> struct FirstVector {};
template <class A, class... Rest> struct FirstVector<A, Rest...> : FirstVector<Rest...> {};
template <class T, int N, class... Rest> struct FirstVector<Vector<T, N>, Rest...> { using Type = Vector<T, N>; };
// clang-format on

/// The type that the arguments of a library function take on, if they are vectors or mix 16-bit and other numbers.
template <class, class... A>
struct Lift : FirstVector<Unpacked<A>...> {};
template <class... A>
struct Lift<Void<Float16Result<A...>>, A...> {
  using Type = conditional_t<is_same_v<Float16Result<A...>, Half>, Half, float>;
};
template <class... A>
using Lifted =
    enable_if_t<(is_convertible<A, typename Lift<void, A...>::Type> && ...), typename Lift<void, A...>::Type>;

/// Calls `f` on each component of the arguments, converted to `V`.
template <class V, class F, class... A>
ANYMETAL_INLINE constexpr auto map(F f, A... arguments) {
  if constexpr (width<V> == 1) {
    return f(V(arguments)...);
  } else {
    return zip<decltype(f(V(arguments).x...)), width<V>>(f, V(arguments)...);
  }
}

/// Extends the scalar overloads of a function, which must come first, to vectors and mixed arguments.
#define ANYMETAL_LIFT(name)                                                                    \
  template <class... A, class V = anymetal::Lifted<A...>>                                      \
  ANYMETAL_INLINE constexpr auto name(A... arguments) {                                        \
    return anymetal::map<V>([](auto... scalars) { return (name)(scalars...); }, arguments...); \
  }

}  // namespace anymetal
