#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "anymetal/buffer.h"
#include "backend/backend.h"

namespace anymetal::runtime {

class DeviceState;
class StreamState;

/// A batch of a stream's commands, or nothing.
struct Use {
  StreamState* stream = nullptr;
  std::uint64_t batch = 0;
};

/// A backend's memory and who last used it. The history stays with the block when the pool hands it out again, so a
/// new owner's commands are ordered after the old one's like any others. The device's lock guards it.
struct Block {
  std::unique_ptr<backend::Memory> memory;
  std::size_t size = 0;
  Storage storage = Storage::Private;
  Use writer;
  std::vector<Use> readers;  ///< Since the writer; at most one for each stream.

  /// Whether every use has ended, apart from those on `except_on`.
  bool is_idle(const StreamState* except_on = nullptr) const;
};

/// A block while buffers name it. Its destructor takes the device's lock.
class Allocation {
 public:
  Allocation(DeviceState& device, std::unique_ptr<Block> block) : device_(device), block_(std::move(block)) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  DeviceState& device() const { return device_; }
  Block& block() const { return *block_; }

  bool frozen() const { return frozen_; }
  void freeze() { frozen_ = true; }

 private:
  DeviceState& device_;
  std::unique_ptr<Block> block_;
  std::atomic<bool> frozen_ = false;
};

}  // namespace anymetal::runtime
