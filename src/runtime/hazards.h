#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "backend/command.h"

namespace anymetal::runtime {

/// Derives the read-after-write, write-after-read and write-after-write edges of a list of commands, by byte range.
class HazardTracker {
 public:
  /// Appends a command, and returns what `Command::after` holds for it.
  std::vector<std::uint32_t> add(std::span<const backend::Binding> bindings);

  /// Starts a new list.
  void clear();

 private:
  /// The last writer of a run of bytes, and its readers since. A segment reaches to the start of the next.
  struct Segment {
    std::optional<std::uint32_t> writer;
    std::vector<std::uint32_t> readers;
  };
  using Segments = std::map<std::size_t, Segment>;

  /// Commands that are known to end before some command starts. It may omit distant ones, which keeps it small and
  /// costs only a redundant edge.
  struct Ancestors {
    std::uint32_t all_below = 0;
    std::uint64_t recent = 0;  ///< Bit i stands for the command that is i + 1 places earlier.
  };

  static Segments::iterator split_at(Segments& segments, std::size_t offset);
  void touch(const backend::Binding& binding, std::uint32_t command, std::vector<std::uint32_t>& conflicts);
  void drop_implied_edges(std::uint32_t command, std::vector<std::uint32_t>& edges);

  std::unordered_map<const backend::Memory*, Segments> memories_;
  std::vector<Ancestors> ancestors_;
};

}  // namespace anymetal::runtime
