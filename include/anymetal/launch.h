#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "anymetal/argument.h"

namespace anymetal {

/// A size in one to three dimensions, or no size. Dimensions left out are 1.
class Extent {
 public:
  Extent() = default;
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  Extent(X x, Y y = 1, Z z = 1)
      : sizes_{static_cast<std::int64_t>(x), static_cast<std::int64_t>(y), static_cast<std::int64_t>(z)}, set_(true) {}

  bool is_set() const { return set_; }
  std::int64_t operator[](std::size_t axis) const { return sizes_[axis]; }

 private:
  std::array<std::int64_t, 3> sizes_{1, 1, 1};
  bool set_ = false;
};

/// The shape of a dispatch. Give one of `threads`, `groups` and `indirect`. A grid with no threads does nothing.
struct Launch {
  /// The exact grid. Groups at its edges are smaller if it is no multiple of `group_size`.
  Extent threads = {};
  Extent groups = {};
  /// Three 32-bit group counts, at an offset that is a multiple of 4. They are read when the dispatch starts.
  std::optional<Buffer> indirect = {};
  /// Required with `groups` and `indirect`. With `threads`, the default is about 256 threads, shaped to fit the grid.
  Extent group_size = {};
  /// Bytes for each `[[threadgroup(index)]]` parameter that the kernel uses.
  std::map<std::uint32_t, std::size_t> threadgroup_memory = {};
  /// Buffers that the kernel reaches through addresses rather than parameters. With no access, one counts as written.
  std::vector<Argument::Bound> uses = {};
};

}  // namespace anymetal
