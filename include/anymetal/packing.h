#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

// Gives offsets in one arena to buffers whose lifetimes are known. It needs no device. Faults throw ArgumentError.
namespace anymetal {

/// From `begin` up to, but not including, `end`, in any unit.
struct Lifetime {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool empty() const { return begin >= end; }
  bool operator==(const Lifetime&) const = default;
};

struct PackItem {
  Lifetime lifetime;
  std::uint64_t size = 0;
  std::uint64_t alignment = 1;  ///< Any positive number.
};

struct PackOptions {
  /// By default the search does a fixed amount of work, about 100 ms of it, so the same items always get the same
  /// offsets. With this it then goes on until the time has passed. Either way it stops when it knows of nothing better.
  std::chrono::duration<double> time{0};
  /// Called now and then during that time. It may throw, to abandon the search.
  std::function<void()> poll;
};

struct Packing {
  std::vector<std::uint64_t> offsets;  ///< By item. One with no bytes or an empty lifetime gets 0.
  std::uint64_t size = 0;
  std::uint64_t lower_bound = 0;  ///< From the most bytes that are live at once. No packing is smaller.
};

/// The sizes and alignments must add up to less than 2^62.
Packing pack(std::span<const PackItem> items, const PackOptions& options = {});

/// Checks offsets from any source: they are aligned, and no two items have the same byte at the same time. Returns them
/// with their size and lower bound.
Packing verify_packing(std::span<const PackItem> items, std::span<const std::uint64_t> offsets);

}  // namespace anymetal
