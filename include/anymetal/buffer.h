#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace anymetal {

class Device;

namespace runtime {
class Allocation;
}

enum class Storage : std::uint8_t {
  Private,  ///< The device's own memory: fastest for kernels.
  Shared,   ///< Host memory that kernels can reach: a download needs no copy on the device.
};

/// A byte range of an allocation on a device. Copies name the same memory, and any thread may use them.
///
/// A buffer may be dropped while commands that use it are pending: its memory is kept until they end.
class Buffer {
 public:
  Device device() const;
  Storage storage() const;
  std::size_t size() const { return size_; }
  /// Where this range starts in its allocation.
  std::size_t offset() const { return offset_; }

  /// `size` bytes from `offset` of this range. Throws ArgumentError if they do not lie inside it.
  Buffer range(std::size_t offset, std::size_t size) const;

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
