#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "anymetal/weights.h"

namespace anymetal::ops {

constexpr bool has_super_blocks(WeightFormat format) {
  return format == WeightFormat::Q4_K || format == WeightFormat::Q5_K || format == WeightFormat::Q6_K;
}

/// A block of Q4_K, Q5_K or Q6_K with a byte for each number: the step between floats, files and packed matrices.
///
/// It has 8 runs of 32 weights, and each run has two factors.
/// - Q4_K and Q5_K: a weight is `scales[0] * first factor * level - scales[1] * second factor`.
/// - Q6_K: a weight is `scales[0] * factor * (level - 32)`, with one signed factor for each half of the run.
struct SuperBlock {
  static constexpr std::size_t size = 256;
  static constexpr std::size_t runs = 8;
  static constexpr std::size_t run_size = size / runs;

  WeightFormat format;
  std::array<std::uint16_t, 2> scales{};  // As float16.
  std::array<std::uint8_t, 2 * runs> factors{};
  std::array<std::uint8_t, size> levels{};

  /// None if a weight is not finite, or too large for a float16 scale.
  static std::optional<SuperBlock> from_floats(WeightFormat format, const float* weights);
  void to_floats(float* weights) const;

  /// As GGUF has it.
  static SuperBlock from_stored(WeightFormat format, const std::byte* stored);
  void to_stored(std::byte* stored) const;

  /// As kernels read it: the scales, a 16-bit pair of factors for each run, in Q5_K the word of
  /// fifth_bits.h for each run, then 4-byte words of levels.
  ///
  /// Each run has 16 bytes in Q4_0's order: byte i holds the low four bits of levels i and i + 16. In Q6_K a word for
  /// each 16 levels follows all of those: its byte i holds the high two bits of levels i, i + 4, i + 8 and i + 12.
  static SuperBlock from_packed(WeightFormat format, const std::byte* packed);
  void to_packed(std::byte* packed) const;

  static constexpr std::size_t scale_count(WeightFormat format) { return format == WeightFormat::Q6_K ? 1 : 2; }
  static constexpr std::size_t packed_scale_bytes(WeightFormat format) {
    return 2 * (scale_count(format) + runs) + (format == WeightFormat::Q5_K ? size / 8 : 0);
  }
  static constexpr std::size_t packed_value_bytes(WeightFormat format) {
    return format == WeightFormat::Q6_K ? size / 2 + size / 4 : size / 2;
  }
};

}  // namespace anymetal::ops
