#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <queue>
#include <vector>

#include "anymetal/packing.h"

namespace anymetal::memory {

/// Hands out whole blocks, and hands them out again when their users have died. Blocks are never split or joined.
class BlockReuse {
 public:
  /// Returns a block's number; they count up from 0. Lifetimes must come in the order of their beginnings. An unknown
  /// size shares only with other unknown ones.
  std::size_t take(Lifetime lifetime, std::optional<std::uint64_t> size);

 private:
  std::optional<std::size_t> take_free(std::optional<std::uint64_t> size);

  using Death = std::pair<std::int64_t, std::size_t>;

  std::vector<std::optional<std::uint64_t>> sizes_;
  std::priority_queue<Death, std::vector<Death>, std::greater<>> in_use_;
  std::multimap<std::uint64_t, std::size_t> free_by_size_;
  std::queue<std::size_t> free_of_unknown_size_;
};

}  // namespace anymetal::memory
