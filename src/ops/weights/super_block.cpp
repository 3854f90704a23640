#include "ops/weights/super_block.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "support/float16.h"

namespace anymetal::ops {
namespace {

constexpr std::size_t half_run = SuperBlock::run_size / 2;
constexpr int q6_zero = 32;

/// Moves fields of bits between the bytes of a `SuperBlock` and a denser form. A layout is written once, as calls of
/// `fields`, and serves both directions.
struct FieldReader {
  const std::byte* dense;

  void whole(void* target, std::size_t offset, std::size_t size) const { std::memcpy(target, dense + offset, size); }

  /// `width` bits of each of `count` bytes: from `bit` on in `numbers`, and from `dense_bit` on at `offset`.
  void fields(std::uint8_t* numbers, int bit, std::size_t offset, int dense_bit, int width, std::size_t count) const {
    for (std::size_t i = 0; i < count; ++i)
      numbers[i] |= (std::to_integer<int>(dense[offset + i]) >> dense_bit & ((1 << width) - 1)) << bit;
  }
};

/// `dense` starts as zeros.
struct FieldWriter {
  std::byte* dense;

  void whole(const void* source, std::size_t offset, std::size_t size) const {
    std::memcpy(dense + offset, source, size);
  }

  void fields(const std::uint8_t* numbers, int bit, std::size_t offset, int dense_bit, int width,
              std::size_t count) const {
    for (std::size_t i = 0; i < count; ++i)
      dense[offset + i] |= static_cast<std::byte>((numbers[i] >> bit & ((1 << width) - 1)) << dense_bit);
  }
};

void visit_stored_with_offsets(auto& block, const auto& mover) {
  constexpr std::size_t factors_at = 4;
  constexpr std::size_t fifth_bits_at = 16;
  const bool is_q5 = block.format == WeightFormat::Q5_K;
  const std::size_t levels_at = fifth_bits_at + (is_q5 ? 32 : 0);
  mover.whole(block.scales.data(), 0, 4);
  for (std::size_t run = 0; run < 4; ++run) {
    for (int which = 0; which < 2; ++which) {
      const std::size_t byte = factors_at + 4 * static_cast<std::size_t>(which) + run;
      mover.fields(&block.factors[2 * run + which], 0, byte, 0, 6, 1);
      mover.fields(&block.factors[2 * (run + 4) + which], 0, factors_at + 8 + run, 4 * which, 4, 1);
      mover.fields(&block.factors[2 * (run + 4) + which], 4, byte, 6, 2, 1);
    }
  }
  for (std::size_t run = 0; run < SuperBlock::runs; ++run) {
    mover.fields(&block.levels[32 * run], 0, levels_at + run / 2 * 32, static_cast<int>(run % 2 * 4), 4, 32);
    if (is_q5) mover.fields(&block.levels[32 * run], 4, fifth_bits_at, static_cast<int>(run), 1, 32);
  }
}

void visit_stored_q6(auto& block, const auto& mover) {
  constexpr std::size_t high_bits_at = 128;
  constexpr std::size_t factors_at = 192;
  for (std::size_t run = 0; run < SuperBlock::runs; ++run) {
    const auto quarter = static_cast<int>(run % 4);
    mover.fields(&block.levels[32 * run], 0, run / 4 * 64 + run % 2 * 32, quarter / 2 * 4, 4, 32);
    mover.fields(&block.levels[32 * run], 4, high_bits_at + run / 4 * 32, 2 * quarter, 2, 32);
  }
  mover.whole(block.factors.data(), factors_at, block.factors.size());
  mover.whole(block.scales.data(), factors_at + block.factors.size(), 2);
}

void visit_stored(auto& block, const auto& mover) {
  block.format == WeightFormat::Q6_K ? visit_stored_q6(block, mover) : visit_stored_with_offsets(block, mover);
}

void visit_packed(auto& block, const auto& mover) {
  const std::size_t factors_at = 2 * SuperBlock::scale_count(block.format);
  const std::size_t levels_at = SuperBlock::packed_scale_bytes(block.format);
  mover.whole(block.scales.data(), 0, factors_at);
  mover.whole(block.factors.data(), factors_at, block.factors.size());
  for (std::size_t half = 0; half < 2 * SuperBlock::runs; ++half) {
    auto* levels = &block.levels[half * half_run];
    mover.fields(levels, 0, levels_at + half / 2 * half_run, static_cast<int>(half % 2 * 4), 4, half_run);
    for (std::size_t word = 0; word < 4; ++word) {
      if (block.format == WeightFormat::Q6_K) {
        mover.fields(levels + 4 * word, 4, levels_at + SuperBlock::size / 2 + 4 * half, static_cast<int>(2 * word), 2,
                     4);
      } else if (block.format == WeightFormat::Q5_K) {
        const std::size_t fifth_bits_at = factors_at + block.factors.size() + half / 2 * 4;
        mover.fields(levels + 4 * word, 4, fifth_bits_at, static_cast<int>(half % 2 * 4 + word), 1, 4);
      }
    }
  }
}

int nearest_multiple(float value, float step, int lowest, int highest) {
  if (step == 0) return 0;
  return static_cast<int>(
      std::nearbyint(std::clamp(value / step, static_cast<float>(lowest), static_cast<float>(highest))));
}

/// A float16 that is at least `least`, which is not negative. Rounding down would clip the weights of a block whose
/// scale is subnormal.
std::uint16_t half_at_least(float least) {
  const std::uint16_t bits = float_to_half(least);
  return half_to_float(bits) < least ? static_cast<std::uint16_t>(bits + 1) : bits;
}

/// Tries the factors around `ideal`, and keeps the one that leaves the least squared error.
int fit_levels(std::span<const float> weights, float offset, float scale, float ideal, int most_factor, int lowest,
               int highest, std::uint8_t* levels) {
  const int middle = nearest_multiple(ideal, scale, -most_factor, most_factor);
  const int reach = 1 + std::abs(middle) / 16;
  int best = middle;
  double least_error = std::numeric_limits<double>::infinity();
  for (int factor = std::max(middle - reach, lowest < 0 ? -most_factor : 0);
       factor <= std::min(middle + reach, most_factor); ++factor) {
    const float step = scale * static_cast<float>(factor);
    double error = 0;
    for (const float weight : weights) {
      const double miss =
          weight + offset - step * static_cast<float>(nearest_multiple(weight + offset, step, lowest, highest));
      error += miss * miss;
    }
    if (error >= least_error) continue;
    least_error = error;
    best = factor;
  }
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const int level = nearest_multiple(weights[i] + offset, scale * static_cast<float>(best), lowest, highest);
    levels[i] = static_cast<std::uint8_t>(level - lowest);
  }
  return best;
}

bool quantize_with_offsets(std::span<const float> weights, SuperBlock& block) {
  constexpr int most_factor = 63;
  const int most_level = block.format == WeightFormat::Q5_K ? 31 : 15;
  std::array<float, SuperBlock::runs> offsets{};
  std::array<float, SuperBlock::runs> steps{};
  const auto run_of = [&](std::size_t run) {
    return weights.subspan(run * SuperBlock::run_size, SuperBlock::run_size);
  };
  for (std::size_t run = 0; run < SuperBlock::runs; ++run)
    offsets[run] = std::max(0.0F, -std::ranges::min(run_of(run)));
  block.scales[1] = half_at_least(std::ranges::max(offsets) / most_factor);
  const float offset_scale = half_to_float(block.scales[1]);
  if (!std::isfinite(offset_scale)) return false;
  for (std::size_t run = 0; run < SuperBlock::runs; ++run) {
    block.factors[2 * run + 1] =
        static_cast<std::uint8_t>(nearest_multiple(offsets[run], offset_scale, 0, most_factor));
    offsets[run] = offset_scale * static_cast<float>(block.factors[2 * run + 1]);
    steps[run] = std::max(0.0F, std::ranges::max(run_of(run)) + offsets[run]) / static_cast<float>(most_level);
  }
  block.scales[0] = half_at_least(std::ranges::max(steps) / most_factor);
  const float scale = half_to_float(block.scales[0]);
  if (!std::isfinite(scale)) return false;
  for (std::size_t run = 0; run < SuperBlock::runs; ++run) {
    block.factors[2 * run] =
        static_cast<std::uint8_t>(fit_levels(run_of(run), offsets[run], scale, steps[run], most_factor, 0, most_level,
                                             &block.levels[run * SuperBlock::run_size]));
  }
  return true;
}

bool quantize_q6_k(std::span<const float> weights, SuperBlock& block) {
  constexpr int most_factor = 127;
  const auto magnitude = [](float weight) { return std::fabs(weight); };
  block.scales[0] = half_at_least(std::fabs(std::ranges::max(weights, {}, magnitude)) / q6_zero / most_factor);
  const float scale = half_to_float(block.scales[0]);
  if (!std::isfinite(scale)) return false;
  for (std::size_t half = 0; half < block.factors.size(); ++half) {
    const std::span<const float> part = weights.subspan(half * half_run, half_run);
    // The levels reach further down than up, so the factor's sign turns the extreme weight downwards.
    const float step = std::ranges::max(part, {}, magnitude) / -q6_zero;
    block.factors[half] = static_cast<std::uint8_t>(
        fit_levels(part, 0, scale, step, most_factor, -q6_zero, q6_zero - 1, &block.levels[half * half_run]));
  }
  return true;
}

}  // namespace

std::optional<SuperBlock> SuperBlock::from_floats(WeightFormat format, const float* weights) {
  const std::span all(weights, size);
  if (!std::ranges::all_of(all, [](float weight) { return std::isfinite(weight); })) return std::nullopt;
  SuperBlock block{format};
  const bool fits = format == WeightFormat::Q6_K ? quantize_q6_k(all, block) : quantize_with_offsets(all, block);
  return fits ? std::optional(block) : std::nullopt;
}

void SuperBlock::to_floats(float* weights) const {
  const bool has_offsets = format != WeightFormat::Q6_K;
  for (std::size_t half = 0; half < factors.size(); ++half) {
    const int factor = has_offsets ? factors[half / 2 * 2] : std::bit_cast<std::int8_t>(factors[half]);
    const float step = half_to_float(scales[0]) * static_cast<float>(factor);
    const float offset = has_offsets ? half_to_float(scales[1]) * static_cast<float>(factors[half / 2 * 2 + 1]) : 0;
    for (std::size_t i = half * half_run; i < (half + 1) * half_run; ++i)
      weights[i] = step * static_cast<float>(levels[i] - (has_offsets ? 0 : q6_zero)) - offset;
  }
}

SuperBlock SuperBlock::from_stored(WeightFormat format, const std::byte* stored) {
  SuperBlock block{format};
  visit_stored(block, FieldReader{stored});
  return block;
}

void SuperBlock::to_stored(std::byte* stored) const {
  std::memset(stored, 0, block_bytes(format));
  visit_stored(*this, FieldWriter{stored});
}

SuperBlock SuperBlock::from_packed(WeightFormat format, const std::byte* packed) {
  SuperBlock block{format};
  visit_packed(block, FieldReader{packed});
  return block;
}

void SuperBlock::to_packed(std::byte* packed) const {
  std::memset(packed, 0, packed_scale_bytes(format) + packed_value_bytes(format));
  visit_packed(*this, FieldWriter{packed});
}

}  // namespace anymetal::ops
