#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "anymetal/device.h"
#include "backend/backend.h"
#include "runtime/memory_pool.h"
#include "runtime/pipeline_cache.h"
#include "runtime/stream_state.h"
#include "support/disk_cache.h"

namespace anymetal::runtime {

/// Throws DeviceError in a process that was forked after a device was opened: it has neither our threads nor a usable
/// GPU driver.
void require_original_process();

/// An opened device. It is never destroyed, so handles, pending work and the host's static destructors can all rely on
/// it, in any order.
///
/// One lock guards the streams, the pool and every block's history. Waits and compiles happen outside it.
class DeviceState {
 public:
  using OpenBackend = std::function<std::unique_ptr<backend::Backend>(DiskCache&)>;

  /// `options` must be resolved.
  DeviceState(DeviceOptions options, const OpenBackend& open_backend);

  const DeviceOptions& options() const { return options_; }
  backend::Backend& backend() const { return *backend_; }
  const DiskCache& disk_cache() const { return disk_cache_; }
  PipelineCache& pipelines() { return pipelines_; }

  /// Throws ArgumentError, saying that `role` belongs to another device.
  void require_same(const DeviceState& other, std::string_view role) const {
    if (&other != this) refuse_other(other, role);
  }

  [[nodiscard]] std::unique_lock<std::mutex> lock();

  // These need the lock to be held.
  struct Counters {
    std::uint64_t dispatches = 0;
    std::uint64_t submissions = 0;
    std::uint64_t syncs = 0;
  };
  Counters& counters() { return counters_; }
  MemoryPool& pool() { return pool_; }

  // These take the lock.

  /// The memory may still be in use by pending commands of `stream`, if that is not null.
  Buffer allocate(std::size_t size, Storage storage, const StreamState* stream);
  void release(std::unique_ptr<Block> block) noexcept;

  /// Dropping the last pointer flushes the stream and keeps it for a later call.
  std::shared_ptr<StreamState> lease_stream();

  /// Waits until the host may read the block, or write it too.
  void wait_for(const Block& block, Access host_access);
  /// Waits for one stream, or for all if it is null.
  void synchronize(StreamState* stream);
  void trim();

 private:
  [[noreturn]] void refuse_other(const DeviceState& other, std::string_view role) const;
  void return_stream(StreamState* stream) noexcept;

  DeviceOptions options_;
  DiskCache disk_cache_;
  std::unique_ptr<backend::Backend> backend_;
  PipelineCache pipelines_;

  std::mutex mutex_;
  MemoryPool pool_;
  Counters counters_;
  std::vector<std::unique_ptr<StreamState>> streams_;
  std::vector<StreamState*> spare_streams_;
};

}  // namespace anymetal::runtime
