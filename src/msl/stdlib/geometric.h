// <metal_geometric>. As in Apple's library these take only vectors, so users can define the scalar forms.
#pragma once

#include "stdlib/math.h"

namespace anymetal {

template <class... A>
using FloatVector = enable_if_t<(width<Lifted<A...>> > 1) && is_floating<Element<Lifted<A...>>>, Lifted<A...>>;

}  // namespace anymetal

namespace msl::metal {

template <class A, class B, class V = anymetal::FloatVector<A, B>>
ANYMETAL_INLINE anymetal::Element<V> dot(A a, B b) {
  using Wide = vec<float, anymetal::width<V>>;
  const Wide products = Wide(V(a)) * Wide(V(b));
  float sum = products.x + products.y;
  if constexpr (anymetal::width<V> > 2) sum += products.z;
  if constexpr (anymetal::width<V> > 3) sum += products.w;
  return sum;
}

template <class A, class B, class V = anymetal::FloatVector<A, B>, anymetal::Require<anymetal::width<V> == 3> = 0>
ANYMETAL_INLINE V cross(A a, B b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

template <class A, class V = anymetal::FloatVector<A>>
ANYMETAL_INLINE anymetal::Element<V> length_squared(A a) {
  return dot(a, a);
}

template <class A, class V = anymetal::FloatVector<A>>
ANYMETAL_INLINE anymetal::Element<V> length(A a) {
  return sqrt(length_squared(vec<float, anymetal::width<V>>(a)));
}

template <class A, class B, class V = anymetal::FloatVector<A, B>>
ANYMETAL_INLINE anymetal::Element<V> distance_squared(A a, B b) {
  return length_squared(V(a) - V(b));
}

template <class A, class B, class V = anymetal::FloatVector<A, B>>
ANYMETAL_INLINE anymetal::Element<V> distance(A a, B b) {
  return length(V(a) - V(b));
}

template <class A, class V = anymetal::FloatVector<A>>
ANYMETAL_INLINE V normalize(A a) {
  const vec<float, anymetal::width<V>> wide(a);
  return V(wide / length(wide));
}

template <class A, class V = anymetal::FloatVector<A>>
ANYMETAL_INLINE V faceforward(A normal, anymetal::Unpacked<A> incident, anymetal::Unpacked<A> reference) {
  return dot(reference, incident) < 0 ? V(normal) : -V(normal);
}

template <class A, class V = anymetal::FloatVector<A>>
ANYMETAL_INLINE V reflect(A incident, anymetal::Unpacked<A> normal) {
  return incident - 2 * dot(normal, incident) * normal;
}

template <class A, class V = anymetal::FloatVector<A>>
ANYMETAL_INLINE V refract(A incident, anymetal::Unpacked<A> normal, anymetal::Element<A> eta) {
  const auto cosine = dot(normal, incident);
  const auto k = 1 - eta * eta * (1 - cosine * cosine);
  return k < 0 ? V(0) : eta * incident - (eta * cosine + sqrt(k)) * normal;
}

}  // namespace msl::metal
