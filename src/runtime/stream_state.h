#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "runtime/block.h"
#include "runtime/command_sink.h"
#include "runtime/hazards.h"

namespace anymetal::runtime {

/// What a recording does to one allocation.
struct RecordedUse {
  std::shared_ptr<Allocation> allocation;
  bool writes = false;
};

/// A backend queue and its numbered batches. Commands join the open batch; a flush closes it, and the queue's timeline
/// reaches its number when it has ended. It lasts as long as its device, so blocks may point to it.
class StreamState final : public CommandSink {
 public:
  StreamState(DeviceState& device, std::unique_ptr<backend::Queue> queue)
      : CommandSink(device), queue_(std::move(queue)), immediate_(queue_->is_immediate()) {}

  // These take the device's lock.
  void add(backend::Command command, std::span<const Buffer* const> buffers) override;
  void replay(const std::shared_ptr<const backend::Executable>& executable, std::span<const RecordedUse> uses,
              std::uint64_t dispatches);

  // These need the device's lock to be held.
  void flush();
  /// Flushes if `batch` is still open, so that it can be waited for.
  void flush_through(std::uint64_t batch);
  bool ended(std::uint64_t batch);
  /// Flushes, and returns the batch to wait for if no wait has covered it yet, or else 0.
  std::uint64_t flush_for_wait();

  /// Needs the lock not to be held. `batch` must be closed.
  void wait(std::uint64_t batch);

 private:
  void order_and_stamp(Block& block, bool writes);
  void follow(const Use& use);
  void submit_pending();

  std::unique_ptr<backend::Queue> queue_;
  bool immediate_;
  std::uint64_t open_batch_ = 1;
  bool open_batch_used_ = false;
  std::uint64_t last_ended_ = 0;
  std::atomic<std::uint64_t> last_waited_ = 0;
  std::vector<backend::Command> pending_;
  HazardTracker hazards_;
};

}  // namespace anymetal::runtime
