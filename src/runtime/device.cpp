#include "anymetal/device.h"

#include "runtime/device_state.h"
#include "runtime/immediate_work.h"

namespace anymetal {
namespace {

/// Set once this thread's streams are destroyed. Later destructors on the thread can still ask for one.
thread_local bool thread_streams_gone = false;

struct ThreadStreams {
  std::vector<Stream> streams;

  ~ThreadStreams() { thread_streams_gone = true; }
};

thread_local ThreadStreams thread_streams;

const Stream* find_thread_stream(const runtime::DeviceState& device) {
  if (thread_streams_gone) return nullptr;
  for (const Stream& stream : thread_streams.streams) {
    if (&stream.sink().device() == &device) return &stream;
  }
  return nullptr;
}

}  // namespace

const DeviceInfo& Device::info() const {
  return state_->backend().info();
}

const DeviceOptions& Device::options() const {
  return state_->options();
}

Library Device::library(std::string_view source, const SourceOptions& options) const {
  return library(Module(source, options));
}

Library Device::library(Module module) const {
  return {*state_, std::move(module)};
}

Buffer Device::allocate(std::size_t size, Storage storage) const {
  // The host writes Shared memory directly, so it must not have to wait for the previous owner's commands.
  const Stream* stream = storage == Storage::Private ? find_thread_stream(*state_) : nullptr;
  return state_->allocate(size, storage,
                          stream != nullptr ? &static_cast<runtime::StreamState&>(stream->sink()) : nullptr);
}

Buffer Device::upload_bytes(std::span<const std::byte> host) const {
  const runtime::ImmediateWork allowed(true);  // To a program being traced, a new buffer is a constant.
  Buffer buffer = allocate(host.size());
  stream().upload_bytes(host, buffer);
  return buffer;
}

Stream Device::stream() const {
  if (const Stream* stream = find_thread_stream(*state_)) return *stream;
  return thread_streams_gone ? Stream(*this) : thread_streams.streams.emplace_back(*this);
}

void Device::synchronize() const {
  state_->synchronize(nullptr);
}

void Device::trim() const {
  state_->trim();
}

std::map<std::string, std::uint64_t> Device::counters() const {
  const auto lock = state_->lock();
  const runtime::MemoryPool::Statistics& memory = state_->pool().statistics();
  return {
      {"dispatches", state_->counters().dispatches},
      {"submissions", state_->counters().submissions},
      {"syncs", state_->counters().syncs},
      {"compiles", state_->disk_cache().builds()},
      {"memory_cache_hits", state_->pipelines().hits()},
      {"disk_cache_hits", state_->disk_cache().hits()},
      {"driver_allocations", memory.driver_allocations},
      {"active_bytes", memory.active_bytes},
      {"cached_bytes", memory.cached_bytes},
      {"peak_bytes", memory.peak_bytes},
  };
}

}  // namespace anymetal
