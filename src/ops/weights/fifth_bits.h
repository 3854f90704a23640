#pragma once

#include <cstdint>

#include "anymetal/weights.h"

// The five-bit formats keep the low four bits of their levels as Q4_0 does, and the fifth bits of each 32 levels in one
// word. That lies among the scales, as two halves, so that the values stay in aligned runs of 16 bytes.
namespace anymetal::ops {

constexpr bool has_fifth_bits(WeightFormat format) {
  return format == WeightFormat::Q5_0 || format == WeightFormat::Q5_1 || format == WeightFormat::Q5_K;
}

/// In a packed word, byte i has the bits of levels i, i + 4, i + 8 and so on, so that one shift lines up four levels.
constexpr unsigned packed_fifth_bit(unsigned level) {
  return level % 4 * 8 + level / 4;
}

/// A file has the bit of level i at place i.
constexpr std::uint32_t pack_fifth_bits(std::uint32_t stored) {
  std::uint32_t packed = 0;
  for (unsigned level = 0; level < 32; ++level) packed |= (stored >> level & 1) << packed_fifth_bit(level);
  return packed;
}

constexpr std::uint32_t unpack_fifth_bits(std::uint32_t packed) {
  std::uint32_t stored = 0;
  for (unsigned level = 0; level < 32; ++level) stored |= (packed >> packed_fifth_bit(level) & 1) << level;
  return stored;
}

}  // namespace anymetal::ops
