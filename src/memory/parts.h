#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "anymetal/packing.h"
#include "support/arithmetic.h"

namespace anymetal::memory {

/// An item, with time counted in sections. A section is a moment at which a largest set of items is live together, so
/// two boxes share one exactly if their items overlap.
struct Box {
  std::size_t begin;
  std::size_t end;
  std::uint64_t size;  ///< Rounded up to the granule.
  std::uint64_t alignment;
  std::size_t item;

  bool overlaps(const Box& other) const { return begin < other.end && other.begin < end; }
  std::uint64_t aligned(std::uint64_t offset) const {
    const std::uint64_t mask = alignment - 1;
    return (alignment & mask) == 0 ? (offset + mask) & ~mask : round_up(offset, alignment);
  }
};

/// By box.
using Offsets = std::vector<std::uint64_t>;

/// Boxes that overlap none outside, and so can be packed alone.
struct Part {
  std::vector<Box> boxes;            ///< By their beginnings.
  std::vector<std::uint64_t> loads;  ///< The bytes that are live in each section.
  std::uint64_t base = 0;            ///< Where its offsets count from.

  /// Without the base.
  std::uint64_t height_of(const Offsets& offsets) const;
};

/// Leaves out the items that take no room. One that lasts as long as its part, as weights do, loses nothing by lying at
/// the bottom. It gets its offset at once, and what is above it may fall into more parts.
std::vector<Part> parts_of(std::span<const PackItem> items, std::span<std::uint64_t> offsets);

}  // namespace anymetal::memory
