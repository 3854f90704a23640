#include "runtime/hazards.h"

#include <algorithm>
#include <functional>
#include <iterator>

namespace anymetal::runtime {

std::optional<std::vector<std::uint32_t>> HazardTracker::add(std::span<const Touch> touches) {
  const auto command = static_cast<std::uint32_t>(ancestors_.size());
  std::vector<std::uint32_t> edges;
  for (const Touch& used : touches) {
    if (!used.range.empty() && !touch(used, command, edges)) return std::nullopt;
  }
  std::erase(edges, command);
  std::sort(edges.begin(), edges.end(), std::greater<>());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  drop_implied_edges(command, edges);
  return edges;
}

void HazardTracker::clear() {
  spaces_.clear();
  ancestors_.clear();
  budget_ = first_budget;
  scattered_segments_ = 0;
}

bool HazardTracker::touch(const Touch& touch, std::uint32_t command, std::vector<std::uint32_t>& conflicts) {
  // Reads of a frozen buffer count too: once it is dropped, its memory can have a new owner within the same list.
  RangeMap<Segment>& segments = spaces_[touch.space];
  const std::size_t before = segments.size();
  const auto run = segments.cut(touch.range.begin, touch.range.end);
  budget_ += budget_per_touch;
  if (segments.size() != before) {
    // Splitting a segment copied its readers.
    budget_ -= std::ssize(run.first->second.readers) + std::ssize(run.past->second.readers);
    if (!segments.is_last(run.past)) scattered_segments_ += segments.size() - before;
  }
  std::size_t spanned = 0;
  for (auto& [start, segment] : run) {
    if (++spanned > most_spanned_segments && command > 0) return false;
    --budget_;
    if (touch.writes && !segment.readers.empty()) {
      // Each reader already follows the writer.
      conflicts.insert(conflicts.end(), segment.readers.begin(), segment.readers.end());
    } else if (segment.writer) {
      conflicts.push_back(*segment.writer);
    }
    if (!touch.writes) segment.readers.push_back(command);
  }
  if (touch.writes) segments.join(run) = {command, {}};
  return true;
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
