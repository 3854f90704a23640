#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "anymetal/buffer.h"
#include "runtime/block.h"
#include "runtime/flush_ledger.h"
#include "runtime/immediate_work.h"

namespace anymetal::runtime {

class DeviceState;

/// What a buffer is, whether or not it has memory.
struct BufferTraits {
  Storage storage = Storage::Private;
  MemoryProperties properties;
  Usage usage = Usage::All;
  AllowedAccess access = AllowedAccess::ReadWrite;
  std::string label;
  /// It was asked for as Managed and not coherent, whatever storage the device gave it.
  bool needs_flushes = false;

  MemoryKind kind() const { return {storage, properties.cached || !properties.host_visible}; }
};

/// Picks the storage for a new buffer. Throws ArgumentError if none fits.
BufferTraits resolve_traits(const DeviceState& device, const BufferOptions& options);

/// What a command or the host does with a buffer.
struct Need {
  Usage usage{};
  bool reads = false;
  bool writes = false;
  std::size_t alignment = 1;
};

/// Throws ArgumentError, calling the buffer `role`, unless `device` may use it in this way.
void require_allowed(const DeviceState& device, const Buffer& buffer, const Need& need, std::string_view role);

/// What buffers name. It has a block except before a queue backs it, after a queue frees it, and if it is a slot.
class Allocation {
 public:
  /// Its `size` bytes start `offset` bytes into the block's memory.
  Allocation(DeviceState& device, BufferTraits traits, std::size_t size, std::size_t offset = 0);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  /// Takes the device's lock.
  ~Allocation();

  static Buffer buffer_of(std::shared_ptr<Allocation> allocation);

  DeviceState& device() const { return device_; }
  const BufferTraits& traits() const { return traits_; }
  std::size_t offset() const { return offset_; }
  std::size_t size() const { return size_; }
  /// For messages.
  std::string name() const;

  /// Of the block's memory, or 0.
  std::uint64_t address() const { return address_; }

  bool frozen() const { return frozen_; }
  void freeze() { frozen_ = true; }

  /// Set if it stands for an entry of a binding table.
  std::optional<std::size_t> slot;
  /// Tells a trace which allocations its function made.
  const std::uint64_t made_under_ban = ImmediateWork::current_ban();

  // The rest needs the device's lock to be held, unless no other thread knows the allocation yet.

  bool has_block() const { return block_ != nullptr; }
  /// Throws ArgumentError, saying why there is none.
  Block& block() const {
    if (!block_) refuse_use();
    return *block_;
  }
  [[noreturn]] void refuse_use() const;
  void attach(std::unique_ptr<Block> block);
  std::unique_ptr<Block> detach();

  std::size_t mappings = 0;
  std::size_t writing_mappings = 0;
  std::atomic<std::size_t> loans = 0;  ///< One may end without the lock.
  bool free_is_queued = false;         ///< It stays set once the free has happened.
  bool is_freed = false;
  /// What mappings see of Managed memory that is not coherent, where the driver mirrors it only whole.
  std::optional<Buffer> host_copy;
  /// Set if the device checks, and the memory needs flushes.
  std::shared_ptr<FlushLedger> ledger;

 private:
  DeviceState& device_;
  BufferTraits traits_;
  std::size_t offset_;
  std::size_t size_;
  std::unique_ptr<Block> block_;
  std::atomic<std::uint64_t> address_ = 0;
  std::atomic<bool> frozen_ = false;
};

/// A buffer's addresses, while it has memory.
inline Range range_of(const Buffer& buffer) {
  const std::uint64_t begin = buffer.allocation()->address() + buffer.offset();
  return {begin, begin + buffer.size()};
}

/// Its offsets in its allocation.
inline Range offsets_of(const Buffer& buffer) {
  const std::uint64_t begin = buffer.offset() - buffer.allocation()->offset();
  return {begin, begin + buffer.size()};
}

/// Throws CheckError if the buffer has a ledger, and the host has written to it with no flush. The device's lock must
/// be held.
void require_flushed(const Buffer& buffer);

/// The block, for a use that is about to happen. Throws ArgumentError if the buffer has none, is frozen against it, or
/// has a scoped mapping that conflicts with it. The device's lock must be held.
Block& usable_block(const Buffer& buffer, bool writes);

}  // namespace anymetal::runtime
