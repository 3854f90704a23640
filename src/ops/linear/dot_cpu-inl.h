// The inner loops of `linear` on the CPU. Each lane of a vector is one row of a panel, so sums never cross lanes.
#if defined(ANYMETAL_OPS_LINEAR_DOT_CPU_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYMETAL_OPS_LINEAR_DOT_CPU_INL_H
#undef ANYMETAL_OPS_LINEAR_DOT_CPU_INL_H
#else
#define ANYMETAL_OPS_LINEAR_DOT_CPU_INL_H
#endif

#include <array>

#include "ops/common/simd-inl.h"
#include "ops/weights/layout.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {

using IntTag = hn::RebindToSigned<FloatTag>;
using Ints = hn::Vec<IntTag>;
inline constexpr IntTag ints;

/// Sums products of four bytes per lane over one block. `weights` are signed for Q8_0 alone.
/// For Q4_0 and Q8_0, the result is too large by `bias` times the sum of the token's levels.
template <WeightFormat format>
struct BlockSum {
  static constexpr bool is_q4 =
      format == WeightFormat::Q4_0 || format == WeightFormat::Q4_1 || format == WeightFormat::Q4_K;
  static constexpr bool is_signed = format == WeightFormat::Q8_0;

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
  static constexpr int bias = is_q4 ? 8 : 128;
  static HWY_INLINE Ints start(Ints offset) { return offset; }
  static HWY_INLINE Ints add(Ints sum, Ints weights, Ints levels) {
    if (is_signed) weights = hn::Xor(weights, hn::Set(ints, static_cast<std::int32_t>(0x80808080)));
    // Highway 1.0.3 detects this instruction for the target, but does not enable its intrinsic.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(weights.raw), "v"(levels.raw));
    return sum;
  }
  static HWY_INLINE Ints finish(Ints sum, Ints /*offset*/) { return sum; }
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  // A Q4_0 block's pairs fit in 16 bits. Q8_0's would saturate, so its signs move over to the token.
  static constexpr int bias = is_q4 ? 8 : 0;
  static HWY_INLINE Ints widen(__m256i pairs) { return Ints{_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))}; }
  static HWY_INLINE Ints start(Ints /*offset*/) { return hn::Zero(ints); }
  static HWY_INLINE Ints add(Ints sum, Ints weights, Ints levels) {
    if (is_q4) return Ints{_mm256_add_epi16(sum.raw, _mm256_maddubs_epi16(weights.raw, levels.raw))};
    if (!is_signed) return hn::Add(sum, widen(_mm256_maddubs_epi16(weights.raw, levels.raw)));
    return hn::Add(
        sum, widen(_mm256_maddubs_epi16(_mm256_abs_epi8(weights.raw), _mm256_sign_epi8(levels.raw, weights.raw))));
  }
  static HWY_INLINE Ints finish(Ints sum, Ints offset) {
    return is_signed ? sum : hn::Add(is_q4 ? widen(sum.raw) : sum, offset);
  }
#else
  static constexpr int bias = is_q4 ? 8 : 0;
  template <int byte>
  static HWY_INLINE Ints product(Ints a, Ints b) {
    constexpr int shift = 24 - 8 * byte;
    return hn::Mul(hn::ShiftRight<24>(hn::ShiftLeft<shift>(a)), hn::ShiftRight<24>(hn::ShiftLeft<shift>(b)));
  }
  static HWY_INLINE Ints start(Ints offset) { return offset; }
  static HWY_INLINE Ints add(Ints sum, Ints a, Ints b) {
    return hn::Add(hn::Add(sum, hn::Add(product<0>(a, b), product<1>(a, b))),
                   hn::Add(product<2>(a, b), product<3>(a, b)));
  }
  static HWY_INLINE Ints finish(Ints sum, Ints /*offset*/) { return sum; }
#endif
};

/// The panel's rows from `lane` on, one per lane.
struct PanelSlice {
  const std::byte* values;
  const std::byte* scales;
  std::int64_t lane;
};

/// 32 columns of a token, rounded to 8 bits.
struct RoundedRun {
  std::int32_t levels[8];
  float scale;
};

/// Returns the sums of the levels of each half.
HWY_INLINE std::array<std::int32_t, 2> round_to_bytes(const float* x, float factor, RoundedRun& run) {
  Ints largest_bits = hn::Zero(ints);  // Compared as bits, so that a NaN wins and reaches the scale.
  for (std::int64_t i = 0; i < 32; i += lanes)
    largest_bits = hn::Max(largest_bits, hn::BitCast(ints, hn::Abs(load_floats(x + i))));
  auto largest = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(ints, largest_bits)));
  largest += largest * 0;  // No level stands for infinity, so it becomes NaN.
  const Floats inverse = hn::Set(floats, largest > 1e-36F ? 127 / largest : 0);
  const hn::Rebind<std::int8_t, IntTag> bytes;
  std::int8_t levels[32];
  Ints sums[2] = {hn::Zero(ints), hn::Zero(ints)};
  for (std::int64_t i = 0; i < 32; i += lanes) {
    const Ints rounded = hn::NearestInt(hn::Mul(load_floats(x + i), inverse));
    hn::StoreU(hn::DemoteTo(bytes, rounded), bytes, levels + i);
    sums[i / 16] = hn::Add(sums[i / 16], rounded);
  }
  std::memcpy(run.levels, levels, sizeof(levels));
  run.scale = largest / 127 * factor;
  // The cast bounds what a NaN was rounded to.
  const auto total = [&](int half) { return static_cast<std::int16_t>(hn::GetLane(hn::SumOfLanes(ints, sums[half]))); };
  return {total(0), total(1)};
}

template <WeightFormat format>
struct QuantizedDot {
  using Sum = BlockSum<format>;

  struct Staged : RoundedRun {
    std::int32_t offset;
  };
  static constexpr std::int64_t columns_per_staged = 32;

  static void stage(const float* x, float factor, Staged& block) {
    const auto [first, second] = round_to_bytes(x, factor, block);
    block.offset = -Sum::bias * (first + second);
  }

  /// `staged` is [tokens][count].
  template <int tokens>
  static HWY_INLINE void multiply(PanelSlice panel, const Staged* staged, std::int64_t count, Floats (&sums)[tokens]) {
    const auto* words = reinterpret_cast<const std::int32_t*>(panel.values) + panel.lane;
    const auto* scales = reinterpret_cast<const hwy::float16_t*>(panel.scales) + panel.lane;
    const Ints nibble = hn::Set(ints, 0x0f0f0f0f);
    for (std::int64_t block = 0; block < count; ++block, ++staged, scales += cpu_panel_rows) {
      Ints partial[tokens];
#pragma GCC unroll 8
      for (int t = 0; t < tokens; ++t) partial[t] = Sum::start(hn::Set(ints, staged[t * count].offset));
#pragma GCC unroll 8
      for (int word = 0; word < (Sum::is_q4 ? 4 : 8); ++word, words += cpu_panel_rows) {
        if (tokens == 1) prefetch_ahead(words);
        const Ints packed = hn::LoadU(ints, words);
        const Ints low = Sum::is_q4 ? hn::And(packed, nibble) : packed;
        const Ints high = hn::And(hn::ShiftRight<4>(packed), nibble);
#pragma GCC unroll 8
        for (int t = 0; t < tokens; ++t) {
          const std::int32_t* levels = staged[t * count].levels;
          partial[t] = Sum::add(partial[t], low, hn::Set(ints, levels[word]));
          if constexpr (Sum::is_q4) partial[t] = Sum::add(partial[t], high, hn::Set(ints, levels[word + 4]));
        }
      }
      if (tokens == 1) prefetch_ahead(scales);
      const Floats row_scales = load_floats(scales);
#pragma GCC unroll 8
      for (int t = 0; t < tokens; ++t) {
        const Staged& token = staged[t * count];
        const Floats sum = hn::ConvertTo(floats, Sum::finish(partial[t], hn::Set(ints, token.offset)));
        sums[t] = hn::MulAdd(sum, hn::Mul(row_scales, hn::Set(floats, token.scale)), sums[t]);
      }
    }
  }
};

template <class Weight>
struct DenseDot {
  using Staged = float;
  static constexpr std::int64_t columns_per_staged = 1;

  static void stage(const float* x, float factor, float& staged) { staged = *x * factor; }

  template <int tokens>
  static HWY_INLINE void multiply(PanelSlice panel, const float* staged, std::int64_t count, Floats (&sums)[tokens]) {
    const Weight* weights = reinterpret_cast<const Weight*>(panel.values) + panel.lane;
    for (std::int64_t column = 0; column < count; ++column, weights += cpu_panel_rows) {
      if (tokens == 1) prefetch_ahead(weights);
      const Floats rows = load_floats(weights);
#pragma GCC unroll 8
      for (int t = 0; t < tokens; ++t) sums[t] = hn::MulAdd(rows, hn::Set(floats, staged[t * count + column]), sums[t]);
    }
  }
};

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
