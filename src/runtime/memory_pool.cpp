#include "runtime/memory_pool.h"

#include <algorithm>
#include <limits>

#include "support/arithmetic.h"

namespace anymetal::runtime {
namespace {

constexpr std::size_t size_step = 512;
/// More cached memory than this is freed before the driver is asked for new memory.
constexpr std::size_t cache_budget = std::size_t{256} << 20;

}  // namespace

std::unique_ptr<Block> MemoryPool::acquire(std::size_t size, Storage storage, const StreamState* stream) {
  if (size > std::numeric_limits<std::size_t>::max() / 2) return nullptr;
  size = round_up(std::max<std::size_t>(size, 1), size_step);
  std::unique_ptr<Block> block = reuse(size, storage, stream);
  if (!block) {
    trim(cache_budget);
    block = create(size, storage);
  }
  if (!block) return nullptr;
  statistics_.active_bytes += block->size;
  statistics_.peak_bytes = std::max(statistics_.peak_bytes, statistics_.active_bytes);
  return block;
}

std::unique_ptr<Block> MemoryPool::reuse(std::size_t size, Storage storage, const StreamState* stream) {
  // Bounded, so that many busy blocks of one size cannot make allocation slow.
  constexpr int max_candidates = 32;
  auto entry = cached_.lower_bound({storage, size});
  const std::pair largest{storage, size + size / 4};
  for (int tried = 0; tried < max_candidates && entry != cached_.end() && entry->first <= largest; ++tried, ++entry) {
    if (!entry->second->is_idle(stream)) continue;
    std::unique_ptr<Block> block = std::move(entry->second);
    cached_.erase(entry);
    statistics_.cached_bytes -= block->size;
    // A failure of the old owner's commands is not the new owner's.
    if (block->writer.stream != stream) block->writer = {};
    std::erase_if(block->readers, [&](const Use& use) { return use.stream != stream; });
    return block;
  }
  return nullptr;
}

std::unique_ptr<Block> MemoryPool::create(std::size_t size, Storage storage) {
  if (limit_ && statistics_.active_bytes + statistics_.cached_bytes + size > *limit_) return nullptr;
  std::unique_ptr<backend::Memory> memory = backend_.allocate(size, storage);
  if (!memory) return nullptr;
  ++statistics_.driver_allocations;
  auto block = std::make_unique<Block>();
  *block = {.memory = std::move(memory), .size = size, .storage = storage};
  return block;
}

void MemoryPool::release(std::unique_ptr<Block> block) {
  statistics_.active_bytes -= block->size;
  statistics_.cached_bytes += block->size;
  const std::pair key{block->storage, block->size};
  cached_.emplace(key, std::move(block));
}

void MemoryPool::trim(std::size_t keep) {
  for (auto entry = cached_.end(); entry != cached_.begin() && statistics_.cached_bytes > keep;) {
    --entry;
    if (!entry->second->is_idle()) continue;
    statistics_.cached_bytes -= entry->second->size;
    entry = cached_.erase(entry);
  }
}

}  // namespace anymetal::runtime
