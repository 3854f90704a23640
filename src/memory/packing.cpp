#include "anymetal/packing.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "memory/greedy.h"
#include "memory/limits.h"
#include "memory/search.h"
#include "support/fail.h"

namespace anymetal {
namespace memory {
namespace {

using Clock = std::chrono::steady_clock;

/// About 100 ms on one core of a server.
constexpr std::uint64_t default_work = 30'000'000;
constexpr std::chrono::milliseconds poll_interval{50};

/// The parts of an arena, each with its best packing so far. Only the highest is worth improving.
class Arena {
 public:
  explicit Arena(std::span<const PackItem> items) : by_item_(items.size()), parts_(parts_of(items, by_item_)) {
    for (const Part& part : parts_) {
      keep(heap_.emplace_back(), part, pack_greedily(part));
      floor_ = std::max(floor_, part.base + std::ranges::max(part.loads));
    }
    std::ranges::make_heap(heap_);
  }

  bool may_improve() const {
    return !heap_.empty() && heap_.front().top > floor_ && heap_.front().part->boxes.size() <= Search::most_boxes;
  }
  std::uint64_t work() const { return work_; }
  const std::vector<std::uint64_t>& offsets() const { return by_item_; }

  void try_to_improve() {
    std::ranges::pop_heap(heap_);
    const Part& part = *heap_.back().part;
    Search& search = search_of(part);
    const std::uint64_t capacity = capacity_below(heap_.back().top);
    const Search::Outcome outcome = search.attempt(capacity - part.base, random_, work_);
    if (outcome == Search::Outcome::Impossible) floor_ = capacity + 1;
    if (outcome == Search::Outcome::Found) keep(heap_.back(), part, search.offsets());
    std::ranges::push_heap(heap_);
  }

 private:
  struct Packed {
    std::uint64_t top;
    const Part* part;

    auto operator<=>(const Packed&) const = default;
  };

  void keep(Packed& packed, const Part& part, const Offsets& offsets) {
    packed = {part.base + part.height_of(offsets), &part};
    for (std::size_t i = 0; i < offsets.size(); ++i) by_item_[part.boxes[i].item] = part.base + offsets[i];
  }

  /// Searches learn, so they are kept for as long as their memory, which grows as the square of a part, is modest.
  Search& search_of(const Part& part) {
    if (!searches_.contains(&part)) {
      const std::size_t pairs = part.boxes.size() * part.boxes.size();
      kept_pairs_ += pairs;
      if (kept_pairs_ > 2 * Search::most_boxes * Search::most_boxes) {
        searches_.clear();
        kept_pairs_ = pairs;
      }
    }
    return searches_.try_emplace(&part, part).first->second;
  }

  /// Mostly a small step down. But the tightest capacity shows a wrong turn soonest, so it is often the easiest.
  std::uint64_t capacity_below(std::uint64_t height) {
    if (fraction(random_) < 0.25) return floor_;
    const auto gap = static_cast<double>(height - 1 - floor_);
    return height - 1 - static_cast<std::uint64_t>(0.3 * fraction(random_) * gap);
  }

  std::vector<std::uint64_t> by_item_;
  std::vector<Part> parts_;
  std::vector<Packed> heap_;
  std::map<const Part*, Search> searches_;
  std::size_t kept_pairs_ = 0;
  std::uint64_t floor_ = 0;  ///< No packing is lower.
  std::mt19937_64 random_;
  std::uint64_t work_ = 0;
};

}  // namespace
}  // namespace memory

Packing pack(std::span<const PackItem> items, const PackOptions& options) {
  using memory::Clock;
  const Clock::time_point start = Clock::now();
  memory::require_packable(items);
  if (!std::isfinite(options.time.count()) || options.time.count() < 0) {
    fail<ArgumentError>("the time to search must be finite and not negative, but is {} s", options.time.count());
  }

  memory::Arena arena(items);
  while (arena.may_improve() && arena.work() < memory::default_work) arena.try_to_improve();
  for (Clock::time_point polled = start; arena.may_improve() && Clock::now() - start < options.time;) {
    arena.try_to_improve();
    if (options.poll && Clock::now() - polled >= memory::poll_interval) {
      options.poll();
      polled = Clock::now();
    }
  }
  return verify_packing(items, arena.offsets());
}

}  // namespace anymetal
