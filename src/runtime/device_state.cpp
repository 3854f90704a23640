#include "runtime/device_state.h"

#include <pthread.h>

#include <exception>

#include "support/fail.h"

namespace anymetal::runtime {
namespace {

std::atomic<bool> in_forked_child = false;

void watch_for_forks() {
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
}

/// Waits for every use even if one fails, then throws the first failure.
void wait_for_all(const std::vector<Use>& uses) {
  std::exception_ptr failure;
  for (const Use& use : uses) {
    try {
      use.stream->wait(use.batch);
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void require_original_process() {
  if (!in_forked_child) return;
  throw DeviceError("devices cannot be used in a process that was forked after one was opened; spawn it instead");
}

DeviceState::DeviceState(DeviceOptions options, const OpenBackend& open_backend)
    : options_(std::move(options)),
      disk_cache_(options_.cache_dir.value()),
      backend_(open_backend(disk_cache_)),
      pool_(*backend_, options_.memory_limit) {
  watch_for_forks();
}

void DeviceState::refuse_other(const DeviceState& other, std::string_view role) const {
  const std::string& ours = backend_->info().name;
  const std::string& theirs = other.backend_->info().name;
  fail<ArgumentError>("'{}' belongs to device {}{}, but is used on {}", role, theirs,
                      ours == theirs ? " opened with other options" : "", ours);
}

std::unique_lock<std::mutex> DeviceState::lock() {
  require_original_process();
  return std::unique_lock(mutex_);
}

Buffer DeviceState::allocate(std::size_t size, Storage storage, const StreamState* stream) {
  auto guard = lock();
  std::unique_ptr<Block> block = pool_.acquire(size, storage, stream);
  if (!block) {
    // Freed memory that pending commands still hold may be enough.
    guard.unlock();
    synchronize(nullptr);
    guard.lock();
    pool_.trim();
    block = pool_.acquire(size, storage, stream);
  }
  if (!block) {
    const std::string bound = options_.memory_limit ? fmt::format("its memory_limit is {}", *options_.memory_limit)
                                                    : fmt::format("it has {}", backend_->info().memory_bytes);
    fail<OutOfMemoryError>("cannot allocate {} bytes on {}: {} are in use, and {}", size, backend_->info().name,
                           pool_.statistics().active_bytes, bound);
  }
  guard.unlock();
  return {std::make_shared<Allocation>(*this, std::move(block)), 0, size};
}

void DeviceState::release(std::unique_ptr<Block> block) noexcept {
  if (in_forked_child) {
    [[maybe_unused]] const Block* parents = block.release();  // Freeing it would call the parent's driver.
    return;
  }
  const std::lock_guard guard(mutex_);
  pool_.release(std::move(block));
}

std::shared_ptr<StreamState> DeviceState::lease_stream() {
  auto guard = lock();
  if (spare_streams_.empty()) {
    spare_streams_.reserve(streams_.size() + 1);  // So that returning a stream cannot fail.
    spare_streams_.push_back(
        streams_.emplace_back(std::make_unique<StreamState>(*this, backend_->create_queue())).get());
  }
  StreamState* stream = spare_streams_.back();
  spare_streams_.pop_back();
  guard.unlock();
  return {stream, [this](StreamState* leased) { return_stream(leased); }};
}

void DeviceState::return_stream(StreamState* stream) noexcept {
  if (in_forked_child) return;
  const std::lock_guard guard(mutex_);
  try {
    stream->flush();
  } catch (const std::exception&) {
    return;  // The batch stays open, so the next wait for it tries again and reports the failure.
  }
  spare_streams_.push_back(stream);
}

void DeviceState::wait_for(const Block& block, Access host_access) {
  std::vector<Use> uses;
  {
    const auto guard = lock();
    if (block.writer.stream != nullptr) uses.push_back(block.writer);
    if (host_access == Access::ReadWrite) uses.insert(uses.end(), block.readers.begin(), block.readers.end());
    for (const Use& use : uses) use.stream->flush_through(use.batch);
    if (!uses.empty()) ++counters_.syncs;
  }
  wait_for_all(uses);
}

void DeviceState::synchronize(StreamState* stream) {
  std::vector<Use> uses;
  {
    const auto guard = lock();
    ++counters_.syncs;
    for (const std::unique_ptr<StreamState>& candidate : streams_) {
      if (stream != nullptr && stream != candidate.get()) continue;
      if (const std::uint64_t batch = candidate->flush_for_wait()) uses.push_back({candidate.get(), batch});
    }
  }
  wait_for_all(uses);
}

void DeviceState::trim() {
  const auto guard = lock();
  pool_.trim();
}

}  // namespace anymetal::runtime
