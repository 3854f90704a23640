#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "metal_types.h"

namespace anymetal::metal_emulator {

/// MTLStorageMode.
enum class StorageMode : std::size_t { shared, managed, gpu_private };

std::size_t page_size();

/// The bytes of one MTLBuffer. Commands keep them alive, so that a buffer's early death is a report and not a crash.
class Memory {
 public:
  /// `host` is the caller's own memory, or null. Throws std::bad_alloc.
  Memory(StorageMode mode, std::size_t length, std::byte* host);

  StorageMode mode() const { return mode_; }
  std::size_t length() const { return length_; }
  std::byte* cpu() const { return cpu_; }
  std::byte* gpu() const { return gpu_; }
  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(gpu_); }
  bool has_address(std::uintptr_t inside) const { return inside - address() < length_; }

  /// Reports it if not.
  bool check_contains(Range range) const;

  // These are for Managed memory, and need the Lock.
  /// Copies the pages of the range to the GPU.
  void upload(Range range);
  /// Overwrites all of the CPU's copy, if the GPU has changed its own.
  void synchronize();
  /// Reports changes by the CPU that were not uploaded.
  void check_uploaded(Range range) const;
  /// A command that can write it has started.
  void note_gpu_write() { gpu_may_have_written_ = true; }

 private:
  struct Free {
    void operator()(void* allocation) const { std::free(allocation); }
  };

  std::byte* allocate_copy();
  bool has_changed(const std::byte* copy, Range range) const;
  bool gpu_has_written();

  StorageMode mode_;
  std::size_t length_;
  std::vector<std::unique_ptr<void, Free>> allocations_;
  std::byte* cpu_ = nullptr;
  std::byte* gpu_ = nullptr;
  /// What both copies of Managed memory held when they were last made equal. It tells which side has written since.
  std::byte* agreed_ = nullptr;
  bool gpu_may_have_written_ = false;
};

}  // namespace anymetal::metal_emulator
