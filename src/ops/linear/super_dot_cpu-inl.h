// How `linear` on the CPU reads super blocks, and its inner loop for Q6_K. weights/super_block.h has their order.
#if defined(ANYMETAL_OPS_LINEAR_SUPER_DOT_CPU_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYMETAL_OPS_LINEAR_SUPER_DOT_CPU_INL_H
#undef ANYMETAL_OPS_LINEAR_SUPER_DOT_CPU_INL_H
#else
#define ANYMETAL_OPS_LINEAR_SUPER_DOT_CPU_INL_H
#endif

#include "ops/linear/dot_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {

HWY_INLINE Ints load_bits(const std::uint16_t* bits) {
  prefetch_ahead(bits);
  return hn::PromoteTo(ints, hn::LoadU(hn::Rebind<std::uint16_t, IntTag>(), bits));
}

/// One run of the rows in a slice of a panel.
template <WeightFormat format>
class PanelRun {
 public:
  HWY_INLINE PanelRun(PanelSlice panel, std::int64_t index) : run_(index % runs) {
    const std::int64_t first_row = index / runs * cpu_panel_rows;
    words_ = reinterpret_cast<const std::int32_t*>(panel.values + first_row * SuperBlock::packed_value_bytes(format)) +
             panel.lane;
    scales_ =
        reinterpret_cast<const std::uint16_t*>(panel.scales + first_row * SuperBlock::packed_scale_bytes(format)) +
        panel.lane;
    // A whole block ahead, and in the order of memory, which is not that of the loads.
    constexpr std::int64_t run_words = SuperBlock::packed_value_bytes(format) / 4 / runs;
#pragma GCC unroll 6
    for (std::int64_t word = 0; word < run_words; ++word)
      prefetch_ahead(words_ + (run_ * run_words + word) * cpu_panel_rows,
                     SuperBlock::packed_value_bytes(format) * cpu_panel_rows);
  }

  HWY_INLINE Floats scale(std::int64_t which) const {
    return load_floats(reinterpret_cast<const hwy::float16_t*>(scales_) + which * cpu_panel_rows);
  }
  HWY_INLINE Ints factors() const {
    return load_bits(scales_ + (SuperBlock::scale_count(format) + run_) * cpu_panel_rows);
  }
  HWY_INLINE Floats steps() const {
    return hn::Mul(scale(0), hn::ConvertTo(floats, hn::And(factors(), hn::Set(ints, 0xff))));
  }
  HWY_INLINE Floats offsets() const {
    return hn::Neg(hn::Mul(scale(1), hn::ConvertTo(floats, hn::ShiftRight<8>(factors()))));
  }
  HWY_INLINE const std::uint16_t* fifth_bits() const { return scales_ + (2 + runs + 2 * run_) * cpu_panel_rows; }
  HWY_INLINE Ints low_bits(std::int64_t word) const { return load(4 * run_ + word); }
  HWY_INLINE Ints high_bits(std::int64_t half) const { return load(4 * runs + 2 * run_ + half); }

 private:
  static constexpr std::int64_t runs = SuperBlock::runs;

  HWY_INLINE Ints load(std::int64_t word) const { return hn::LoadU(ints, words_ + word * cpu_panel_rows); }

  std::int64_t run_;
  const std::int32_t* words_;
  const std::uint16_t* scales_;
};

struct Q6KDot {
  using Sum = BlockSum<WeightFormat::Q6_K>;

  struct Staged : RoundedRun {
    std::int32_t offsets[2];
  };
  static constexpr std::int64_t columns_per_staged = 32;

  static void stage(const float* x, float factor, Staged& run) {
    const std::array<std::int32_t, 2> sums = round_to_bytes(x, factor, run);
    for (int half = 0; half < 2; ++half) run.offsets[half] = -32 * sums[half];
  }

  template <int tokens>
  static HWY_INLINE void multiply(PanelSlice panel, const Staged* staged, std::int64_t count, Floats (&sums)[tokens]) {
    for (std::int64_t index = 0; index < count; ++index, ++staged) {
      const PanelRun<WeightFormat::Q6_K> run(panel, index);
      multiply_half<0>(run, staged, count, sums);
      multiply_half<1>(run, staged, count, sums);
    }
  }

 private:
  template <int half, int tokens>
  static HWY_INLINE void multiply_half(const PanelRun<WeightFormat::Q6_K>& run, const Staged* staged,
                                       std::int64_t count, Floats (&sums)[tokens]) {
    Ints partial[tokens];
#pragma GCC unroll 8
    for (int t = 0; t < tokens; ++t) partial[t] = Sum::start(hn::Set(ints, staged[t * count].offsets[half]));
    Ints high_bits = run.high_bits(half);
#pragma GCC unroll 4
    for (int word = 0; word < 4; ++word, high_bits = hn::ShiftRight<2>(high_bits)) {
      const Ints weights = hn::Or(hn::And(hn::ShiftRight<4 * half>(run.low_bits(word)), hn::Set(ints, 0x0f0f0f0f)),
                                  hn::And(hn::ShiftLeft<4>(high_bits), hn::Set(ints, 0x30303030)));
#pragma GCC unroll 8
      for (int t = 0; t < tokens; ++t)
        partial[t] = Sum::add(partial[t], weights, hn::Set(ints, staged[t * count].levels[4 * half + word]));
    }
    const Ints factors = hn::ShiftRight<24>(hn::ShiftLeft<24 - 8 * half>(run.factors()));
    const Floats steps = hn::Mul(run.scale(0), hn::ConvertTo(floats, factors));
#pragma GCC unroll 8
    for (int t = 0; t < tokens; ++t) {
      const Staged& token = staged[t * count];
      const Floats sum = hn::ConvertTo(floats, Sum::finish(partial[t], hn::Set(ints, token.offsets[half])));
      sums[t] = hn::MulAdd(sum, hn::Mul(steps, hn::Set(floats, token.scale)), sums[t]);
    }
  }
};

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
