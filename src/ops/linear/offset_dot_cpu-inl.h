// The inner loop of `linear` on the CPU for the formats in which a weight is `step * level + offset`.
#if defined(ANYMETAL_OPS_LINEAR_OFFSET_DOT_CPU_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYMETAL_OPS_LINEAR_OFFSET_DOT_CPU_INL_H
#undef ANYMETAL_OPS_LINEAR_OFFSET_DOT_CPU_INL_H
#else
#define ANYMETAL_OPS_LINEAR_OFFSET_DOT_CPU_INL_H
#endif

#include "ops/linear/super_dot_cpu-inl.h"
#include "ops/weights/fifth_bits.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {

/// What a PanelRun is to a super block, for Q4_1, Q5_0 and Q5_1.
template <WeightFormat format>
class PanelBlock {
 public:
  HWY_INLINE PanelBlock(PanelSlice panel, std::int64_t index)
      : words_(reinterpret_cast<const std::int32_t*>(panel.values) + index * 4 * cpu_panel_rows + panel.lane),
        scales_(reinterpret_cast<const std::uint16_t*>(panel.scales) +
                index * (floats_in_block + (has_fifth_bits(format) ? 2 : 0)) * cpu_panel_rows + panel.lane) {
    prefetch_ahead(scales_);
  }

  HWY_INLINE Floats steps() const { return load_floats(reinterpret_cast<const hwy::float16_t*>(scales_)); }
  HWY_INLINE Floats offsets() const {
    if (floats_in_block == 1) return hn::Mul(steps(), hn::Set(floats, -16.0F));
    return load_floats(reinterpret_cast<const hwy::float16_t*>(scales_) + cpu_panel_rows);
  }
  HWY_INLINE const std::uint16_t* fifth_bits() const { return scales_ + floats_in_block * cpu_panel_rows; }
  HWY_INLINE Ints low_bits(std::int64_t word) const {
    prefetch_ahead(words_ + word * cpu_panel_rows);
    return hn::LoadU(ints, words_ + word * cpu_panel_rows);
  }

 private:
  static constexpr std::int64_t floats_in_block = format == WeightFormat::Q5_0 ? 1 : 2;

  const std::int32_t* words_;
  const std::uint16_t* scales_;
};

template <WeightFormat format>
struct OffsetDot {
  using Sum = BlockSum<format>;
  using Run = std::conditional_t<has_super_blocks(format), PanelRun<format>, PanelBlock<format>>;

  struct Staged : RoundedRun {
    float total;
  };
  static constexpr std::int64_t columns_per_staged = 32;

  static void stage(const float* x, float factor, Staged& run) {
    const auto [first, second] = round_to_bytes(x, factor, run);
    run.total = static_cast<float>(first + second) * run.scale;
  }

  template <int tokens>
  static HWY_INLINE void multiply(PanelSlice panel, const Staged* staged, std::int64_t count, Floats (&sums)[tokens]) {
    const Ints nibble = hn::Set(ints, 0x0f0f0f0f);
    for (std::int64_t index = 0; index < count; ++index, ++staged) {
      const Run run(panel, index);
      Ints fifth = hn::Zero(ints);
      if constexpr (has_fifth_bits(format))
        fifth = hn::Or(load_bits(run.fifth_bits()), hn::ShiftLeft<16>(load_bits(run.fifth_bits() + cpu_panel_rows)));
      Ints partial[tokens];
#pragma GCC unroll 8
      for (int t = 0; t < tokens; ++t) partial[t] = hn::Zero(ints);
#pragma GCC unroll 4
      for (int word = 0; word < 4; ++word) {
        const Ints packed = run.low_bits(word);
        Ints low = hn::And(packed, nibble);
        Ints high = hn::And(hn::ShiftRight<4>(packed), nibble);
        if constexpr (has_fifth_bits(format)) {
          const Ints place = hn::Set(ints, 0x10101010);
          low = hn::Or(low, hn::And(hn::ShiftLeft<4>(fifth), place));
          high = hn::Or(high, hn::And(fifth, place));
          fifth = hn::ShiftRight<1>(fifth);
        }
#pragma GCC unroll 8
        for (int t = 0; t < tokens; ++t) {
          const std::int32_t* levels = staged[t * count].levels;
          partial[t] =
              Sum::add(Sum::add(partial[t], low, hn::Set(ints, levels[word])), high, hn::Set(ints, levels[word + 4]));
        }
      }
      const Floats steps = run.steps();
      const Floats offsets = run.offsets();
#pragma GCC unroll 8
      for (int t = 0; t < tokens; ++t) {
        const Staged& token = staged[t * count];
        const Floats sum = hn::ConvertTo(floats, Sum::finish(partial[t], hn::Zero(ints)));
        sums[t] = hn::MulAdd(sum, hn::Mul(steps, hn::Set(floats, token.scale)), sums[t]);
        sums[t] = hn::MulAdd(offsets, hn::Set(floats, token.total), sums[t]);
      }
    }
  }
};

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
