#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "anymetal/mapping.h"
#include "anymetal/memory.h"

namespace anymetal {

class Device;

namespace runtime {
class Allocation;
}

/// A byte range of an allocation on a device. Copies name the same memory, and any thread may use them.
///
/// A buffer may be dropped while commands that use it are pending: its memory is kept until they end.
class Buffer {
 public:
  Device device() const;
  /// After any fallback.
  Storage storage() const;
  MemoryProperties properties() const;
  Usage usage() const;
  AllowedAccess allowed_access() const;
  const std::string& label() const;

  std::size_t size() const { return size_; }
  /// Where this range starts in its allocation, whose own start is aligned to 64 bytes.
  std::size_t offset() const { return offset_; }

  /// `size` bytes from `offset` of this range. Throws ArgumentError if they do not lie inside it.
  Buffer range(std::size_t offset, std::size_t size) const;

  /// Waits for the pending work that conflicts with this range, and maps it. Coherent memory is invalidated first,
  /// unless it is discarded. Throws ArgumentError for Private storage.
  [[nodiscard]] Mapping map(MapAccess access, const MapOptions& options = {}) const;

  /// Waits for all pending work on this range, and names the memory that kernels see. The handle is valid while the
  /// buffer lives, and the caller orders what is done through it.
  NativeHandle export_native() const;

  /// What a kernel's pointer to this range holds. A dispatch that follows it names the buffer in `Launch::uses`.
  std::uint64_t kernel_address() const;

  /// Waits for pending writes, then makes the whole allocation read-only for good. A tuned kernel may then start
  /// reading it before the previous kernel has ended.
  void freeze() const;
  bool frozen() const;

  Buffer(std::shared_ptr<runtime::Allocation> allocation, std::size_t offset, std::size_t size)
      : allocation_(std::move(allocation)), offset_(offset), size_(size) {}
  const std::shared_ptr<runtime::Allocation>& allocation() const { return allocation_; }

 private:
  std::shared_ptr<runtime::Allocation> allocation_;
  std::size_t offset_;
  std::size_t size_;
};

}  // namespace anymetal
