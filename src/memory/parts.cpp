#include "memory/parts.h"

#include <algorithm>
#include <tuple>

#include "memory/limits.h"

namespace anymetal::memory {

std::uint64_t Part::height_of(const Offsets& offsets) const {
  std::uint64_t height = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) height = std::max(height, offsets[i] + boxes[i].size);
  return height;
}

std::vector<Part> parts_of(std::span<const PackItem> items) {
  std::vector<std::tuple<std::int64_t, bool, std::size_t>> changes;  // Deaths come before the births of their time.
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!takes_room(items[i])) continue;
    changes.emplace_back(items[i].lifetime.begin, true, i);
    changes.emplace_back(items[i].lifetime.end, false, i);
  }
  std::ranges::sort(changes);

  const std::uint64_t granule = granule_of(items);
  std::vector<Part> parts;
  std::vector<std::size_t> box_of(items.size());
  std::uint64_t load = 0;
  bool is_growing = false;
  for (const auto& [time, is_birth, item] : changes) {
    if (load == 0) parts.emplace_back();
    auto& [boxes, loads] = parts.back();
    if (is_birth) {
      box_of[item] = boxes.size();
      boxes.push_back({loads.size(), 0, round_up(items[item].size, granule), items[item].alignment, item});
      load += boxes.back().size;
    } else {
      if (is_growing) loads.push_back(load);
      boxes[box_of[item]].end = loads.size();
      load -= boxes[box_of[item]].size;
    }
    is_growing = is_birth;
  }
  return parts;
}

}  // namespace anymetal::memory
