#include "runtime/hazards.h"

#include <algorithm>
#include <functional>
#include <iterator>

namespace anymetal::runtime {

std::vector<std::uint32_t> HazardTracker::add(std::span<const backend::Binding> bindings) {
  const auto command = static_cast<std::uint32_t>(ancestors_.size());
  std::vector<std::uint32_t> edges;
  for (const backend::Binding& binding : bindings) {
    if (binding.memory != nullptr && binding.size > 0) touch(binding, command, edges);
  }
  std::erase(edges, command);
  std::sort(edges.begin(), edges.end(), std::greater<>());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  drop_implied_edges(command, edges);
  return edges;
}

void HazardTracker::clear() {
  memories_.clear();
  ancestors_.clear();
}

HazardTracker::Segments::iterator HazardTracker::split_at(Segments& segments, std::size_t offset) {
  const auto next = segments.upper_bound(offset);
  if (next == segments.begin()) return segments.emplace_hint(next, offset, Segment{});
  const auto holder = std::prev(next);
  return holder->first == offset ? holder : segments.emplace_hint(next, offset, holder->second);
}

void HazardTracker::touch(const backend::Binding& binding, std::uint32_t command,
                          std::vector<std::uint32_t>& conflicts) {
  // Reads of a frozen buffer count too: once it is dropped, its memory can have a new owner within the same list.
  Segments& segments = memories_[binding.memory];
  const auto first = split_at(segments, binding.offset);
  const auto end = split_at(segments, binding.offset + binding.size);
  for (auto entry = first; entry != end; ++entry) {
    Segment& segment = entry->second;
    if (binding.writes && !segment.readers.empty()) {
      // Each reader already follows the writer.
      conflicts.insert(conflicts.end(), segment.readers.begin(), segment.readers.end());
    } else if (segment.writer) {
      conflicts.push_back(*segment.writer);
    }
    if (!binding.writes) segment.readers.push_back(command);
  }
  if (binding.writes) {
    first->second = {command, {}};
    segments.erase(std::next(first), end);
  }
}

void HazardTracker::drop_implied_edges(std::uint32_t command, std::vector<std::uint32_t>& edges) {
  constexpr std::uint32_t window = 64;
  Ancestors known;
  const auto is_known = [&](std::uint32_t earlier) {
    const std::uint32_t distance = command - earlier;
    return earlier < known.all_below || (distance <= window && (known.recent >> (distance - 1) & 1U) != 0);
  };
  std::size_t kept = 0;
  for (const std::uint32_t earlier : edges) {
    if (is_known(earlier)) continue;
    edges[kept++] = earlier;
    const std::uint32_t distance = command - earlier;
    if (distance <= window) known.recent |= (ancestors_[earlier].recent << 1 | 1U) << (distance - 1);
    known.all_below = std::max(known.all_below, ancestors_[earlier].all_below);
  }
  edges.resize(kept);
  while (known.all_below < command && is_known(known.all_below)) ++known.all_below;
  ancestors_.push_back(known);
}

}  // namespace anymetal::runtime
