#include "memory/greedy.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>

namespace anymetal::memory {
namespace {

constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

/// The boxes that are not placed yet, as a tree of their earliest ends.
class Waiting {
 public:
  explicit Waiting(const std::vector<Box>& boxes)
      : boxes_(boxes), order_(boxes.size()), leaves_(std::bit_ceil(boxes.size())), ends_(2 * leaves_, never) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, [&](std::size_t a, std::size_t b) {
      return std::tie(boxes[a].begin, boxes[b].end, boxes[b].size, a) <
             std::tie(boxes[b].begin, boxes[a].end, boxes[a].size, b);
    });
    for (std::size_t i = 0; i < order_.size(); ++i) set(i, boxes[order_[i]].end);
  }

  /// Takes the box that begins first, and then the longest, of those that lie inside the sections.
  std::optional<std::size_t> take(std::size_t begin, std::size_t end) {
    const auto first = std::ranges::partition_point(order_, [&](std::size_t box) { return boxes_[box].begin < begin; });
    if (first == order_.end()) return std::nullopt;
    std::size_t node = leaves_ + static_cast<std::size_t>(first - order_.begin());
    while (ends_[node] > end) {
      if (std::has_single_bit(++node)) return std::nullopt;
      node >>= std::countr_zero(node);
    }
    while (node < leaves_) node = ends_[2 * node] <= end ? 2 * node : 2 * node + 1;
    set(node - leaves_, never);
    return order_[node - leaves_];
  }

 private:
  void set(std::size_t leaf, std::size_t end) {
    ends_[leaves_ + leaf] = end;
    for (std::size_t node = (leaves_ + leaf) / 2; node > 0; node /= 2) {
      ends_[node] = std::min(ends_[2 * node], ends_[2 * node + 1]);
    }
  }

  const std::vector<Box>& boxes_;
  std::vector<std::size_t> order_;
  std::size_t leaves_;
  std::vector<std::size_t> ends_;
};

/// The top of what has been placed, as runs of sections with one height.
class Skyline {
 public:
  struct Run {
    std::size_t begin;
    std::size_t end;
    std::uint64_t height;
  };

  explicit Skyline(std::size_t sections) : heights_{{0, 0}, {sections, wall}}, by_height_{{0, 0}} {}

  Run lowest() const {
    const auto [height, begin] = *by_height_.begin();
    return {begin, heights_.upper_bound(begin)->first, height};
  }

  std::uint64_t lower_neighbour_of(const Run& run) const {
    const auto own = heights_.find(run.begin);
    return std::min(own == heights_.begin() ? wall : std::prev(own)->second, std::next(own)->second);
  }

  /// `raised` lies inside `run`.
  void raise(const Run& run, const Run& raised) {
    if (raised.begin == run.begin) remove(run.begin);
    if (raised.end < run.end) {
      add(raised.end, run.height);
    } else if (heights_.at(run.end) == raised.height) {
      remove(run.end);
    }
    const auto next = heights_.lower_bound(raised.begin);
    if (next == heights_.begin() || std::prev(next)->second != raised.height) add(raised.begin, raised.height);
  }

 private:
  static constexpr std::uint64_t wall = std::numeric_limits<std::uint64_t>::max();

  void add(std::size_t begin, std::uint64_t height) {
    heights_.emplace(begin, height);
    by_height_.emplace(height, begin);
  }
  void remove(std::size_t begin) { by_height_.erase({heights_.extract(begin).mapped(), begin}); }

  std::map<std::size_t, std::uint64_t> heights_;  ///< By the first section of each run.
  std::set<std::pair<std::uint64_t, std::size_t>> by_height_;
};

/// Fills the lowest run of the skyline, and gives that run up if no box lies inside it.
Offsets pack_bottom_up(const Part& part) {
  Offsets offsets(part.boxes.size());
  Waiting waiting(part.boxes);
  Skyline skyline(part.loads.size());
  for (std::size_t placed = 0; placed < offsets.size();) {
    const Skyline::Run run = skyline.lowest();
    if (const std::optional<std::size_t> index = waiting.take(run.begin, run.end)) {
      const Box& box = part.boxes[*index];
      offsets[*index] = box.aligned(run.height);
      skyline.raise(run, {box.begin, box.end, offsets[*index] + box.size});
      ++placed;
    } else {
      skyline.raise(run, {run.begin, run.end, skyline.lower_neighbour_of(run)});
    }
  }
  return offsets;
}

/// Boxes are in the order of their beginnings, so the later ones that overlap a box come right after it.
std::size_t end_of_overlaps(const std::vector<Box>& boxes, std::size_t i) {
  std::size_t end = i + 1;
  while (end < boxes.size() && boxes[end].begin < boxes[i].end) ++end;
  return end;
}

/// Whether few enough pairs of boxes overlap for first fit to be quick.
bool is_sparse(const std::vector<Box>& boxes) {
  const std::size_t most_pairs = std::max<std::size_t>(64 * boxes.size(), 500'000);
  std::size_t pairs = 0;
  for (std::size_t i = 0; i < boxes.size() && pairs <= most_pairs; ++i) pairs += end_of_overlaps(boxes, i) - i - 1;
  return pairs <= most_pairs;
}

/// Puts each box into the lowest gap among those that overlap it and have a higher `key`.
///
/// A box can be placed as soon as those are. Doing so in the order of time, not of keys, keeps to the processor's
/// cache.
template <class Key>
Offsets pack_first_fit(const std::vector<Box>& boxes, const Key& key) {
  const auto for_each_pair = [&](const auto& visit) {
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      for (std::size_t j = i + 1, end = end_of_overlaps(boxes, i); j < end; ++j) {
        key(boxes[i]) < key(boxes[j]) ? visit(i, j) : visit(j, i);
      }
    }
  };
  // The boxes that go before box i are leaders[starts[i]] up to leaders[starts[i + 1]].
  std::vector<std::size_t> starts(boxes.size() + 1);
  for_each_pair([&](std::size_t box, std::size_t /*leader*/) { ++starts[box]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::uint32_t> leaders(starts.back());
  for_each_pair([&](std::size_t box, std::size_t leader) { leaders[--starts[box]] = leader; });

  constexpr std::uint64_t unplaced = std::numeric_limits<std::uint64_t>::max();
  Offsets offsets(boxes.size(), unplaced);
  std::vector<std::size_t> waiting(boxes.size());
  std::iota(waiting.rbegin(), waiting.rend(), 0);
  std::vector<std::pair<std::uint64_t, std::uint64_t>> taken;
  while (!waiting.empty()) {
    const std::size_t i = waiting.back();
    if (offsets[i] != unplaced) {
      waiting.pop_back();
      continue;
    }
    taken.clear();
    for (const std::size_t leader : std::span(leaders).subspan(starts[i], starts[i + 1] - starts[i])) {
      if (offsets[leader] == unplaced) waiting.push_back(leader);
      taken.emplace_back(offsets[leader], boxes[leader].size);
    }
    if (waiting.back() != i) continue;
    std::ranges::sort(taken);
    offsets[i] = 0;
    for (const auto& [offset, size] : taken) {
      if (offsets[i] + boxes[i].size <= offset) break;
      offsets[i] = std::max(offsets[i], boxes[i].aligned(offset + size));
    }
  }
  return offsets;
}

}  // namespace

Offsets pack_greedily(const Part& part) {
  const std::vector<Box>& boxes = part.boxes;
  Offsets best = pack_bottom_up(part);
  if (part.height_of(best) == std::ranges::max(part.loads) || !is_sparse(boxes)) return best;
  const auto try_first_fit = [&](const auto& key) {
    Offsets offsets = pack_first_fit(boxes, key);
    if (part.height_of(offsets) < part.height_of(best)) best = std::move(offsets);
  };
  try_first_fit([](const Box& box) { return box.size; });
  if (std::ranges::any_of(boxes, [&](const Box& box) { return box.alignment != boxes[0].alignment; })) {
    try_first_fit([](const Box& box) { return std::pair(box.alignment, box.size); });
  }
  return best;
}

}  // namespace anymetal::memory
