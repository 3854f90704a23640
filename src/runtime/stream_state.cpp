#include "runtime/stream_state.h"

#include <algorithm>

#include "runtime/device_state.h"
#include "runtime/immediate_work.h"

namespace anymetal::runtime {
namespace {

/// The device starts on a batch of this many commands while the host encodes more.
constexpr std::size_t commands_per_batch = 32;

}  // namespace

void StreamState::add(backend::Command command, std::span<const Buffer* const> buffers) {
  ImmediateWork::require_allowed("giving a command to a stream");
  const auto lock = device().lock();
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i] != nullptr) order_and_stamp(buffers[i]->allocation()->block(), command.bindings[i].writes);
  }
  open_batch_used_ = true;
  if (std::holds_alternative<backend::Dispatch>(command.action)) ++device().counters().dispatches;
  if (immediate_) return queue_->submit(std::span(&command, 1));

  command.after = hazards_.add(command.bindings);
  pending_.push_back(std::move(command));
  if (pending_.size() >= commands_per_batch) flush();
}

void StreamState::replay(const std::shared_ptr<const backend::Executable>& executable,
                         std::span<const RecordedUse> uses, std::uint64_t dispatches) {
  ImmediateWork::require_allowed("running a command buffer or another program");
  const auto lock = device().lock();
  for (const RecordedUse& use : uses) {
    if (use.writes && use.allocation->frozen()) {
      throw ArgumentError("the command buffer writes a buffer that was frozen after it was recorded");
    }
  }
  submit_pending();
  for (const RecordedUse& use : uses) order_and_stamp(use.allocation->block(), use.writes);
  open_batch_used_ = true;
  device().counters().dispatches += dispatches;
  queue_->submit(executable);
}

void StreamState::order_and_stamp(Block& block, bool writes) {
  const Use now{this, open_batch_};
  const auto own_read =
      std::find_if(block.readers.begin(), block.readers.end(), [&](const Use& use) { return use.stream == this; });
  // An earlier read on this stream has followed the writer already.
  if (own_read == block.readers.end()) follow(block.writer);
  if (writes) {
    for (const Use& reader : block.readers) follow(reader);
    block.readers.clear();
    block.writer = now;
  } else if (own_read == block.readers.end()) {
    block.readers.push_back(now);
  } else {
    *own_read = now;
  }
}

void StreamState::follow(const Use& use) {
  if (use.stream == nullptr || use.stream == this) return;
  use.stream->flush_through(use.batch);
  open_batch_used_ = true;
  queue_->wait_on_device(*use.stream->queue_, use.batch);
}

void StreamState::submit_pending() {
  if (pending_.empty()) return;
  std::vector<backend::Command> commands = std::exchange(pending_, {});
  hazards_.clear();
  queue_->submit(commands);
}

void StreamState::flush() {
  if (open_batch_used_) flush_through(open_batch_);
}

void StreamState::flush_through(std::uint64_t batch) {
  if (batch < open_batch_) return;
  submit_pending();
  queue_->signal(open_batch_);
  ++open_batch_;
  open_batch_used_ = false;
  ++device().counters().submissions;
}

bool StreamState::ended(std::uint64_t batch) {
  if (batch > last_ended_ && batch < open_batch_) last_ended_ = queue_->completed();
  return batch <= last_ended_;
}

std::uint64_t StreamState::flush_for_wait() {
  flush();
  return open_batch_ - 1 > last_waited_ ? open_batch_ - 1 : 0;
}

void StreamState::wait(std::uint64_t batch) {
  const auto note_waited = [&] {
    std::uint64_t waited = last_waited_;
    while (waited < batch && !last_waited_.compare_exchange_weak(waited, batch)) {
    }
  };
  try {
    queue_->wait(batch);
  } catch (...) {
    note_waited();  // The failure is reported now, so the next synchronize need not repeat it.
    throw;
  }
  note_waited();
}

}  // namespace anymetal::runtime
