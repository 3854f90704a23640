#include "memory/limits.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal::memory {

bool can_pack(std::span<const PackItem> items) {
  std::uint64_t room = std::uint64_t{1} << 62;
  for (const PackItem& item : items) {
    if (item.size >= room || item.alignment >= room - item.size) return false;
    room -= item.size + item.alignment;
  }
  return true;
}

void require_packable(std::span<const PackItem> items) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto [begin, end] = items[i].lifetime;
    if (items[i].alignment == 0) fail<ArgumentError>("item {} has the alignment 0, but needs at least 1", i);
    if (end < begin) fail<ArgumentError>("the lifetime of item {} ends at {}, before it begins at {}", i, end, begin);
  }
  if (!can_pack(items)) throw ArgumentError("the items' sizes and alignments add up to 2^62 or more");
}

std::uint64_t granule_of(std::span<const PackItem> items) {
  std::uint64_t granule = 0;
  for (const PackItem& item : items) {
    if (takes_room(item)) granule = std::gcd(granule, item.alignment);
  }
  return std::max<std::uint64_t>(granule, 1);
}

std::uint64_t lower_bound_of(std::span<const PackItem> items) {
  struct Change {
    std::int64_t time;
    bool is_birth;
    std::uint64_t size;
  };
  const std::uint64_t granule = granule_of(items);
  std::vector<Change> changes;
  std::uint64_t most_padding = 0;
  for (const PackItem& item : items) {
    if (!takes_room(item)) continue;
    changes.push_back({item.lifetime.begin, true, item.size});
    changes.push_back({item.lifetime.end, false, item.size});
    most_padding = std::max(most_padding, round_up(item.size, granule) - item.size);
  }
  std::ranges::sort(changes, {}, [](const Change& change) { return std::pair(change.time, change.is_birth); });
  std::uint64_t bound = 0;
  std::uint64_t live = 0;
  std::uint64_t padded = 0;
  for (const auto& [time, is_birth, size] : changes) {
    live += is_birth ? size : -size;
    padded += is_birth ? round_up(size, granule) : -round_up(size, granule);
    // Only the topmost item can do without its padding.
    bound = std::max({bound, live, padded - std::min(padded, most_padding)});
  }
  return bound;
}

}  // namespace anymetal::memory
