#include "runtime/recording.h"

#include <algorithm>
#include <cstring>

#include "runtime/device_state.h"
#include "support/arithmetic.h"

namespace anymetal {
namespace runtime {

Recording::Recording(DeviceState& device, CommandBuffer::Mode mode)
    : CommandSink(device), mode_(mode), script_(std::make_shared<Script>(device, mode)) {}

Script& Recording::open_script() {
  if (!script_ || script_->is_sealed())
    throw ArgumentError("a command buffer takes no more commands once it has been submitted");
  return *script_;
}

void Recording::add(backend::Command command, std::span<const BufferUse> uses, const Counters& counts) {
  const std::lock_guard lock(mutex_);
  open_script().add(std::move(command), uses, counts);
  ++command_count_;
}

void Recording::barrier() {
  const std::lock_guard lock(mutex_);
  open_script().add_barrier();
}

void Recording::update(std::span<const std::byte> host, const Buffer& target) {
  const Buffer data = reserve_update(host.size());
  std::memcpy(data.allocation()->block().memory->host + data.offset(), host.data(), host.size());
  add_copy(data, target, {.host_to_device = Counters::Copies::one(host.size())});
}

Buffer Recording::reserve_update(std::size_t size) {
  constexpr std::size_t alignment = 16;
  constexpr std::size_t most_ahead = 64 << 10;
  const std::size_t padded = round_up(size, alignment);
  const std::lock_guard lock(mutex_);
  open_script();
  if (!update_room_ || update_room_->size() < padded) {
    // Growing keeps one update small, and many from taking an allocation each.
    const std::size_t ahead = update_room_ ? std::min(2 * update_room_->allocation()->size(), most_ahead) : 512;
    update_room_ =
        device().allocate_idle(std::max(padded, ahead), {.storage = Storage::Shared, .label = "data of updates"});
  }
  Buffer reserved = update_room_->range(0, size);
  update_room_ = update_room_->range(padded, update_room_->size() - padded);
  return reserved;
}

Buffer Recording::add_slot(std::size_t size) {
  const std::lock_guard lock(mutex_);
  Buffer slot = open_script().add_slot(size);
  ++slot_count_;
  return slot;
}

void Recording::derive_order() {
  const std::lock_guard lock(mutex_);
  open_script().derive_order();
}

void Recording::submit(const DeviceState& device, const BindingTable& table,
                       const std::function<void(const std::shared_ptr<Script>&)>& use) {
  require_original_process();
  device.require_same(this->device(), "command buffer");
  std::unique_lock lock(mutex_);
  if (!script_) throw ArgumentError("a one-shot command buffer can be submitted only once");
  script_->check(table);
  script_->seal();
  update_room_.reset();
  const std::shared_ptr<Script> script = mode_ == CommandBuffer::Mode::OneShot ? std::move(script_) : script_;
  lock.unlock();
  try {
    use(script);
  } catch (...) {
    lock.lock();
    script_ = script;
    throw;
  }
}

std::size_t Recording::command_count() {
  const std::lock_guard lock(mutex_);
  return command_count_;
}

std::size_t Recording::slot_count() {
  const std::lock_guard lock(mutex_);
  return slot_count_;
}

std::string Recording::to_dot() {
  const std::lock_guard lock(mutex_);
  if (!script_) throw ArgumentError("a one-shot command buffer has no commands left once it has been submitted");
  return script_->to_dot();
}

}  // namespace runtime

CommandBuffer::CommandBuffer(const Device& device, Mode mode)
    : Encoder(std::make_shared<runtime::Recording>(device.state(), mode)) {}

CommandBuffer::Mode CommandBuffer::mode() const {
  return runtime::recording_of(*this).mode();
}

std::size_t CommandBuffer::command_count() const {
  return runtime::recording_of(*this).command_count();
}

Buffer CommandBuffer::slot(std::size_t size) const {
  return runtime::recording_of(*this).add_slot(size);
}

std::size_t CommandBuffer::slot_count() const {
  return runtime::recording_of(*this).slot_count();
}

std::string CommandBuffer::to_dot() const {
  return runtime::recording_of(*this).to_dot();
}

}  // namespace anymetal
