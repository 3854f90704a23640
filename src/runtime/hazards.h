#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/history.h"
#include "support/range_map.h"

namespace anymetal::runtime {

/// Bytes that a command uses. Those in different spaces never overlap.
struct Touch {
  const void* space = nullptr;
  Range range;
  bool writes = false;
};

/// Derives the read-after-write, write-after-read and write-after-write edges of a list of commands, by byte range.
class HazardTracker {
 public:
  /// Appends a command, and returns what `Command::after` holds for it. Returns nothing if the command spans so many
  /// ranges that a barrier is cheaper than its edges; a new list must then be started, and takes it.
  std::optional<std::vector<std::uint32_t>> add(std::span<const Touch> touches);

  /// Whether a barrier and a new list are needed to keep the cost per command constant. Some lists, such as many writes
  /// followed by many reads of them all, have quadratically many edges. Others scatter over so many ranges that looking
  /// them up would miss the processor's caches.
  bool is_over_budget() const { return budget_ < 0 || scattered_segments_ > most_scattered_segments; }

  /// Starts a new list.
  void clear();

 private:
  /// The last writer of a run of bytes, and its readers since.
  struct Segment {
    std::optional<std::uint32_t> writer;
    std::vector<std::uint32_t> readers;
  };

  /// Commands that are known to end before some command starts. It may omit distant ones, which keeps it small and
  /// costs only a redundant edge.
  struct Ancestors {
    std::uint32_t all_below = 0;
    std::uint64_t recent = 0;  ///< Bit i stands for the command that is i + 1 places earlier.
  };

  static constexpr std::int64_t first_budget = 4096;
  static constexpr std::int64_t budget_per_touch = 8;
  static constexpr std::size_t most_scattered_segments = 4096;
  static constexpr std::size_t most_spanned_segments = 1024;

  bool touch(const Touch& touch, std::uint32_t command, std::vector<std::uint32_t>& conflicts);
  void drop_implied_edges(std::uint32_t command, std::vector<std::uint32_t>& edges);

  std::unordered_map<const void*, RangeMap<Segment>> spaces_;
  std::vector<Ancestors> ancestors_;
  std::int64_t budget_ = first_budget;
  std::size_t scattered_segments_ = 0;  // Those that were added before the end of their space.
};

}  // namespace anymetal::runtime
