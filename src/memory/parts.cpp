#include "memory/parts.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "memory/limits.h"

namespace anymetal::memory {
namespace {

/// Splits boxes, whose times may be in any unit, wherever none is live.
void split(const std::vector<Box>& boxes, std::uint64_t base, std::vector<Part>& parts) {
  std::vector<std::tuple<std::size_t, bool, std::size_t>> changes;  // Deaths come before the births of their time.
  changes.reserve(2 * boxes.size());
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    changes.emplace_back(boxes[i].begin, true, i);
    changes.emplace_back(boxes[i].end, false, i);
  }
  std::ranges::sort(changes);

  std::vector<std::size_t> index_in_part(boxes.size());
  std::uint64_t load = 0;
  bool is_growing = false;
  for (const auto& [time, is_birth, i] : changes) {
    if (load == 0) parts.push_back({.base = base});
    Part& part = parts.back();
    if (is_birth) {
      index_in_part[i] = part.boxes.size();
      part.boxes.emplace_back(boxes[i]).begin = part.loads.size();
      load += boxes[i].size;
    } else {
      if (is_growing) part.loads.push_back(load);
      Box& box = part.boxes[index_in_part[i]];
      box.end = part.loads.size();
      load -= box.size;
    }
    is_growing = is_birth;
  }
}

/// Returns whether it moved any box beneath the base, which must stay aligned for the others.
bool lay_floor(Part& part, std::span<std::uint64_t> offsets) {
  const std::uint64_t alignment = std::ranges::max(part.boxes, {}, &Box::alignment).alignment;
  if (std::ranges::any_of(part.boxes, [&](const Box& box) { return alignment % box.alignment != 0; })) return false;
  const auto is_floor = [&](const Box& box) {
    return box.end - box.begin == part.loads.size() && box.size % alignment == 0;
  };
  for (const Box& box : part.boxes) {
    if (!is_floor(box)) continue;
    offsets[box.item] = part.base;
    part.base += box.size;
  }
  return std::erase_if(part.boxes, is_floor) > 0;
}

}  // namespace

std::uint64_t Part::height_of(const Offsets& offsets) const {
  std::uint64_t height = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) height = std::max(height, offsets[i] + boxes[i].size);
  return height;
}

std::vector<Part> parts_of(std::span<const PackItem> items, std::span<std::uint64_t> offsets) {
  const std::uint64_t granule = granule_of(items);
  const auto in_order = [](std::int64_t time) { return static_cast<std::uint64_t>(time) ^ (std::uint64_t{1} << 63); };
  std::vector<Box> boxes;
  boxes.reserve(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto& [lifetime, size, alignment] = items[i];
    if (!takes_room(items[i])) continue;
    boxes.push_back({in_order(lifetime.begin), in_order(lifetime.end), round_up(size, granule), alignment, i});
  }
  std::vector<Part> parts;
  split(boxes, 0, parts);

  // Lifetimes can nest as deeply as there are items, which would take quadratic time.
  constexpr int most_floors = 3;
  for (int floor = 0; floor < most_floors; ++floor) {
    for (Part& part : std::exchange(parts, {})) {
      if (part.loads.size() > 1 && lay_floor(part, offsets)) {
        split(part.boxes, part.base, parts);
      } else {
        parts.push_back(std::move(part));
      }
    }
  }
  return parts;
}

}  // namespace anymetal::memory
