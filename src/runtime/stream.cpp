#include "anymetal/stream.h"

#include <algorithm>
#include <cstring>

#include "runtime/device_state.h"
#include "runtime/immediate_work.h"
#include "runtime/recording.h"
#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal {
namespace {

runtime::StreamState& state_of(const Stream& stream) {
  return static_cast<runtime::StreamState&>(stream.sink());
}

std::byte* host_address(const Buffer& buffer) {
  std::byte* base = buffer.allocation()->block().memory->host_address();
  return base == nullptr ? nullptr : base + buffer.offset();
}

void wait_for(const Buffer& buffer, Access host_access) {
  buffer.allocation()->device().wait_for(buffer.allocation()->block(), host_access);
}

/// If nothing uses the buffer, the host becomes its last writer, and an earlier writer's failure no longer matters.
bool claim_if_idle(const Buffer& buffer) {
  const auto lock = buffer.allocation()->device().lock();
  runtime::Block& block = buffer.allocation()->block();
  if (!block.is_idle()) return false;
  block.writer = {};
  return true;
}

void require_equal_sizes(std::size_t host, std::size_t device) {
  if (host != device) fail<ArgumentError>("the host data has {} bytes, but the buffer has {}", host, device);
}

/// Cuts a transfer into chunks that take turns in two host-visible buffers, so that the host fills or drains one while
/// the device copies the other.
class Staging {
 public:
  Staging(runtime::DeviceState& device, std::size_t total) : total_(total) {
    for (std::size_t chunk = 0; chunk < std::min<std::size_t>(2, chunks()); ++chunk) {
      buffers_.push_back(device.allocate(size(0), Storage::Shared, nullptr));
    }
  }

  std::size_t chunks() const { return ceil_div(total_, chunk_bytes); }
  static std::size_t offset(std::size_t chunk) { return chunk * chunk_bytes; }
  std::size_t size(std::size_t chunk) const { return std::min(chunk_bytes, total_ - offset(chunk)); }
  Buffer buffer(std::size_t chunk) const { return buffers_[chunk % 2].range(0, size(chunk)); }

 private:
  static constexpr std::size_t chunk_bytes = 4 << 20;

  std::size_t total_;
  std::vector<Buffer> buffers_;
};

}  // namespace

Stream::Stream(const Device& device) : Encoder(device.state().lease_stream()) {}

void Stream::submit(const CommandBuffer& commands) const {
  static_cast<runtime::Recording&>(commands.sink()).replay_on(state_of(*this));
}

void Stream::upload_bytes(std::span<const std::byte> host, const Buffer& target) const {
  runtime::ImmediateWork::require_allowed("writing from the host");
  runtime::bind(sink_->device(), target, true, "target");
  require_equal_sizes(host.size(), target.size());
  if (host.empty()) return;
  if (std::byte* direct = host_address(target); direct != nullptr && claim_if_idle(target)) {
    std::memcpy(direct, host.data(), host.size());
    return;
  }
  const Staging staging(sink_->device(), host.size());
  for (std::size_t chunk = 0; chunk < staging.chunks(); ++chunk) {
    const Buffer buffer = staging.buffer(chunk);
    wait_for(buffer, Access::ReadWrite);
    std::memcpy(host_address(buffer), host.data() + Staging::offset(chunk), buffer.size());
    copy(buffer, target.range(Staging::offset(chunk), buffer.size()));
    flush();  // The staging memory can be used again only once its batch has ended.
  }
}

void Stream::download_bytes(const Buffer& source, std::span<std::byte> host) const {
  runtime::ImmediateWork::require_allowed("reading a value");
  runtime::bind(sink_->device(), source, false, "source");
  require_equal_sizes(host.size(), source.size());
  if (host.empty()) return;
  if (const std::byte* direct = host_address(source)) {
    wait_for(source, Access::Read);
    std::memcpy(host.data(), direct, host.size());
    return;
  }
  const Staging staging(sink_->device(), host.size());
  const auto request = [&](std::size_t chunk) {
    copy(source.range(Staging::offset(chunk), staging.size(chunk)), staging.buffer(chunk));
    flush();
  };
  request(0);
  for (std::size_t chunk = 0; chunk < staging.chunks(); ++chunk) {
    if (chunk + 1 < staging.chunks()) request(chunk + 1);
    const Buffer buffer = staging.buffer(chunk);
    wait_for(buffer, Access::Read);
    std::memcpy(host.data() + Staging::offset(chunk), host_address(buffer), buffer.size());
  }
}

void Stream::flush() const {
  const auto lock = sink_->device().lock();
  state_of(*this).flush();
}

void Stream::synchronize() const {
  sink_->device().synchronize(&state_of(*this));
}

}  // namespace anymetal
