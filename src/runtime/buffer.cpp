#include "anymetal/buffer.h"

#include "runtime/device_state.h"
#include "runtime/host_access.h"
#include "runtime/immediate_work.h"
#include "runtime/scheduler.h"
#include "support/fail.h"

namespace anymetal {

Device Buffer::device() const {
  return Device(allocation_->device());
}

Storage Buffer::storage() const {
  return allocation_->traits().storage;
}

MemoryProperties Buffer::properties() const {
  return allocation_->traits().properties;
}

Usage Buffer::usage() const {
  return allocation_->traits().usage;
}

AllowedAccess Buffer::allowed_access() const {
  return allocation_->traits().access;
}

const std::string& Buffer::label() const {
  return allocation_->traits().label;
}

Buffer Buffer::range(std::size_t offset, std::size_t size) const {
  if (offset > size_ || size > size_ - offset) {
    fail<ArgumentError>("{} bytes from offset {} do not fit in a buffer of {} bytes", size, offset, size_);
  }
  return {allocation_, offset_ + offset, size};
}

NativeHandle Buffer::export_native() const {
  runtime::ImmediateWork::require_allowed("exporting a buffer");
  runtime::scheduler::wait_for_held_writers(*this, {});
  runtime::wait_for_host(*this, runtime::HostAccess::Modify, {});
  runtime::DeviceState& device = allocation_->device();
  const auto lock = device.lock();
  return device.backend().export_native(*allocation_->block().memory, offset_);
}

std::uint64_t Buffer::kernel_address() const {
  runtime::DeviceState& device = allocation_->device();
  const auto lock = device.lock();
  return device.backend().kernel_address(*allocation_->block().memory) + offset_;
}

void Buffer::freeze() const {
  const Buffer whole = runtime::Allocation::buffer_of(allocation_);
  runtime::scheduler::wait_for_held_writers(whole, {});
  runtime::wait_for_host(whole, runtime::HostAccess::Read, {});
  const auto lock = allocation_->device().lock();
  if (allocation_->writing_mappings > 0) {
    fail<ArgumentError>("{} cannot be frozen while it is mapped for writing", allocation_->name());
  }
  allocation_->freeze();
  allocation_->device().end_epoch();
}

bool Buffer::frozen() const {
  return allocation_->frozen();
}

}  // namespace anymetal
