#include "anymetal/stream.h"

#include "runtime/device_state.h"
#include "runtime/host_access.h"
#include "runtime/immediate_work.h"
#include "runtime/recording.h"
#include "runtime/scheduler.h"
#include "support/fail.h"

namespace anymetal {

using runtime::state_of;

Stream::Stream(const Device& device) : Encoder(device.state().lease_stream()) {}

void Stream::submit(const CommandBuffer& commands, const BindingTable& table) const {
  runtime::ImmediateWork::require_allowed("running a command buffer or another program");
  runtime::recording_of(commands).submit(sink_->device(), table, [&](const std::shared_ptr<runtime::Script>& script) {
    script->run_on(state_of(*this), table);
  });
  flush();
  state_of(*this).keep_pace();
}

void Stream::upload_bytes(std::span<const std::byte> host, const Buffer& target) const {
  runtime::encode_in_order(*this, [&] { update_bytes(host, target); });
}

void Stream::download_bytes(const Buffer& source, std::span<std::byte> host) const {
  runtime::ImmediateWork::require_allowed("reading a value");
  runtime::require_allowed(sink_->device(), source, runtime::transfer_source, "source");
  if (host.size() != source.size()) {
    fail<ArgumentError>("the host data has {} bytes, but the buffer has {}", host.size(), source.size());
  }
  if (host.empty()) return;
  runtime::scheduler::wait_for_held_writers(source, {});
  runtime::encode_in_order(*this, [&] { runtime::read_to_host(state_of(*this), source, host); });
}

void Stream::signal(const Event& event, std::uint64_t value) const {
  runtime::ImmediateWork::require_allowed("signalling an event from a stream");
  runtime::scheduler::signal_from(state_of(*this), event.at(value));
  state_of(*this).keep_pace();
}

void Stream::wait(const Event& event, std::uint64_t value, Timeout timeout) const {
  runtime::ImmediateWork::require_allowed("making a stream wait for an event");
  const std::optional<runtime::Use> promise =
      runtime::scheduler::wait_for_promise(sink_->device(), event.at(value), Deadline(timeout));
  if (!promise) return;
  const auto lock = sink_->device().lock();
  state_of(*this).flush();  // Earlier commands neither wait for it nor fail with it.
  state_of(*this).follow(*promise, backend::Inherit::always());
}

std::uintptr_t Stream::native_handle() const {
  return state_of(*this).native_handle();
}

void Stream::flush() const {
  const auto lock = sink_->device().lock();
  state_of(*this).flush();
}

void Stream::synchronize(Timeout timeout) const {
  const Deadline deadline(timeout);
  runtime::StreamState& stream = state_of(*this);
  auto lock = sink_->device().lock();
  ++sink_->device().counters().syncs;
  stream.flush();
  const std::uint64_t batch = stream.last_closed();
  lock.unlock();
  if (!stream.wait(batch, deadline) || !stream.watcher().drain(deadline)) Deadline::miss("a stream");
  stream.report_new_failure(batch);
  sink_->device().raise_suspicions();
}

}  // namespace anymetal
