// Highway compiles the including file once per target, and this guard lets each pass see the header once.
#if defined(ANYMETAL_OPS_COMMON_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYMETAL_OPS_COMMON_SIMD_INL_H
#undef ANYMETAL_OPS_COMMON_SIMD_INL_H
#else
#define ANYMETAL_OPS_COMMON_SIMD_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "support/float16.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::CappedTag<float, 16>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag floats;
/// Divides 16.
inline constexpr std::int64_t lanes = hn::MaxLanes(floats);

HWY_INLINE Floats load_floats(const float* source) {
  return hn::LoadU(floats, source);
}

HWY_INLINE Floats load_floats(const hwy::bfloat16_t* source) {
  return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<hwy::bfloat16_t, FloatTag>(), source));
}

HWY_INLINE Floats load_floats(const hwy::float16_t* source) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<hwy::float16_t, FloatTag>(), source));
#else
  // Where Highway emulates this conversion, it turns infinity and NaN into finite numbers.
  float values[lanes];
  for (std::int64_t i = 0; i < lanes; ++i) values[i] = half_to_float(reinterpret_cast<const std::uint16_t*>(source)[i]);
  return hn::LoadU(floats, values);
#endif
}

/// For a stream from memory, of which one core's hardware prefetcher does not keep enough in flight.
HWY_INLINE void prefetch_ahead(const void* address, std::uintptr_t distance = 2048) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + distance));
}

HWY_INLINE float sum_of(Floats values) {
  return hn::GetLane(hn::SumOfLanes(floats, values));
}

/// For x <= 0. NaN stays NaN, and the result is 0 where it would be subnormal.
HWY_INLINE Floats exp_of_negative(Floats x) {
  const Floats lowest = hn::Set(floats, -87.0F);
  const Floats power = hn::IfThenZeroElse(hn::Lt(x, lowest), hn::Exp(floats, hn::Max(x, lowest)));
  return hn::IfThenElse(hn::Eq(x, x), power, x);
}

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
