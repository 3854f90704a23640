#include "memory/block_reuse.h"

#include <algorithm>

#include "support/arithmetic.h"

namespace anymetal::memory {
namespace {

/// A block of a very different size is better kept for a request that suits it.
bool are_close(std::uint64_t smaller, std::uint64_t larger) {
  constexpr std::uint64_t widest_ratio = 16;
  return smaller >= ceil_div(larger, widest_ratio);
}

}  // namespace

std::size_t BlockReuse::take(Lifetime lifetime, std::optional<std::uint64_t> size) {
  for (; !in_use_.empty() && in_use_.top().first <= lifetime.begin; in_use_.pop()) {
    const std::size_t block = in_use_.top().second;
    if (const std::optional<std::uint64_t> known = sizes_[block]) {
      free_by_size_.emplace(*known, block);
    } else {
      free_of_unknown_size_.push(block);
    }
  }
  const std::size_t block = take_free(size).value_or(sizes_.size());
  if (block == sizes_.size()) sizes_.emplace_back();
  sizes_[block] = std::max(sizes_[block], size);
  in_use_.emplace(lifetime.end, block);
  return block;
}

/// The smallest that fits, or else the largest, which must then grow.
std::optional<std::size_t> BlockReuse::take_free(std::optional<std::uint64_t> size) {
  if (!size) {
    if (free_of_unknown_size_.empty()) return std::nullopt;
    const std::size_t block = free_of_unknown_size_.front();
    free_of_unknown_size_.pop();
    return block;
  }
  auto found = free_by_size_.lower_bound(*size);
  if (found == free_by_size_.end() || !are_close(*size, found->first)) {
    if (found == free_by_size_.begin()) return std::nullopt;
    --found;
    if (!are_close(found->first, *size)) return std::nullopt;
  }
  return free_by_size_.extract(found).mapped();
}

}  // namespace anymetal::memory
