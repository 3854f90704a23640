#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/block.h"

namespace anymetal::runtime {

/// Keeps freed blocks for reuse, since drivers are slow to allocate and may wait for the device to free.
/// The device's lock guards it.
class MemoryPool {
 public:
  struct Statistics {
    std::size_t active_bytes = 0;
    std::size_t cached_bytes = 0;
    std::size_t peak_bytes = 0;  ///< Of `active_bytes`.
    std::uint64_t driver_allocations = 0;
  };

  MemoryPool(backend::Backend& backend, std::optional<std::size_t> limit) : backend_(backend), limit_(limit) {}

  /// A block that no pending command uses, except those of `stream`, which may be null.
  /// Returns null if the driver or the limit allows no more.
  std::unique_ptr<Block> acquire(std::size_t size, Storage storage, const StreamState* stream);

  /// Never waits. Pending commands may still use the block.
  void release(std::unique_ptr<Block> block);

  /// Frees idle blocks, largest first, until at most `keep` bytes are cached or none is idle.
  void trim(std::size_t keep = 0);

  const Statistics& statistics() const { return statistics_; }

 private:
  std::unique_ptr<Block> reuse(std::size_t size, Storage storage, const StreamState* stream);
  std::unique_ptr<Block> create(std::size_t size, Storage storage);

  backend::Backend& backend_;
  std::optional<std::size_t> limit_;
  std::multimap<std::pair<Storage, std::size_t>, std::unique_ptr<Block>> cached_;
  Statistics statistics_;
};

}  // namespace anymetal::runtime
