#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "backend/backend.h"
#include "runtime/history.h"

namespace anymetal::runtime {

class MemoryPool;

/// What makes two blocks interchangeable, besides their sizes.
struct MemoryKind {
  Storage storage = Storage::Private;
  bool cached = true;
  /// Another library's streams may still use it, unknown to its history. It is not reused: freeing it waits for them.
  bool was_lent = false;

  auto operator<=>(const MemoryKind&) const = default;
};

/// A backend's memory and who last used it. The history stays with the block when the pool hands it out again, so a
/// new owner's commands are ordered after the old one's like any others.
struct Block {
  std::unique_ptr<backend::Memory> memory;
  Range range;
  MemoryKind kind;
  std::shared_ptr<History> history;  ///< Shared by all blocks that may name the same bytes.
  MemoryPool* pool = nullptr;        ///< Null for an import.
  std::function<void()> release;     ///< An import's.

  std::size_t size() const { return range.end - range.begin; }
};

}  // namespace anymetal::runtime
