#pragma once

#include <cstdint>
#include <span>

#include "anymetal/packing.h"

namespace anymetal::memory {

/// Whether the sizes and alignments add up to so little that no offset can overflow.
bool can_pack(std::span<const PackItem> items);

/// Throws ArgumentError unless `can_pack` holds, alignments are positive, and no lifetime ends before it begins.
void require_packable(std::span<const PackItem> items);

/// No arena can be smaller. The items' sizes must add up without overflow.
std::uint64_t lower_bound_of(std::span<const PackItem> items);

inline bool takes_room(const PackItem& item) {
  return item.size > 0 && !item.lifetime.empty();
}

/// What every offset is a multiple of, so that sizes can be rounded up to it at no cost.
std::uint64_t granule_of(std::span<const PackItem> items);

}  // namespace anymetal::memory
