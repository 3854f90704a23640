#include "anymetal/packing.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "memory/greedy.h"
#include "memory/limits.h"
#include "memory/search.h"
#include "support/fail.h"

namespace anymetal {
namespace memory {
namespace {

using Clock = std::chrono::steady_clock;

/// About 100 ms on a server's core of 2020.
constexpr std::uint64_t default_work = 40'000'000;
constexpr std::chrono::milliseconds poll_interval{50};

/// The parts of an arena, each with its best packing so far. Only the highest is worth improving.
class Arena {
 public:
  explicit Arena(std::span<const PackItem> items) : parts_(parts_of(items)) {
    for (const Part& part : parts_) {
      Offsets offsets = pack_greedily(part);
      const std::uint64_t height = part.height_of(offsets);
      heap_.push_back({&part, std::move(offsets), height, nullptr});
      floor_ = std::max(floor_, std::ranges::max(part.loads));
    }
    std::ranges::make_heap(heap_, {}, &Packed::rank);
  }

  bool may_improve() const {
    return !heap_.empty() && heap_.front().height > floor_ && heap_.front().offsets.size() <= Search::most_boxes;
  }
  std::uint64_t work() const { return work_; }

  void try_to_improve() {
    std::ranges::pop_heap(heap_, {}, &Packed::rank);
    Packed& highest = heap_.back();
    if (!highest.search) highest.search = std::make_unique<Search>(*highest.part);
    const std::uint64_t capacity = capacity_below(highest.height);
    const Search::Outcome outcome = highest.search->attempt(capacity, random_, work_);
    if (outcome == Search::Outcome::Impossible) floor_ = capacity + 1;
    if (outcome == Search::Outcome::Found) {
      highest.offsets = highest.search->offsets();
      highest.height = highest.part->height_of(highest.offsets);
    }
    std::ranges::push_heap(heap_, {}, &Packed::rank);
  }

  void write(std::span<std::uint64_t> by_item) const {
    for (const Packed& packed : heap_) {
      for (std::size_t i = 0; i < packed.offsets.size(); ++i) by_item[packed.part->boxes[i].item] = packed.offsets[i];
    }
  }

 private:
  struct Packed {
    const Part* part;
    Offsets offsets;
    std::uint64_t height;
    std::unique_ptr<Search> search;

    std::pair<std::uint64_t, const Part*> rank() const { return {height, part}; }
  };

  /// Mostly a small step down. But the tightest capacity shows a wrong turn soonest, so it is often the easiest.
  std::uint64_t capacity_below(std::uint64_t height) {
    if (fraction(random_) < 0.25) return floor_;
    const auto gap = static_cast<double>(height - 1 - floor_);
    return height - 1 - static_cast<std::uint64_t>(0.3 * fraction(random_) * gap);
  }

  std::vector<Part> parts_;
  std::vector<Packed> heap_;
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
  std::vector<std::uint64_t> offsets(items.size());
  arena.write(offsets);
  return verify_packing(items, offsets);
}

}  // namespace anymetal
