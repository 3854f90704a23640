#include "anymetal/buffer.h"

#include "runtime/device_state.h"
#include "support/fail.h"

namespace anymetal {

Device Buffer::device() const {
  return Device(allocation_->device());
}

Storage Buffer::storage() const {
  return allocation_->block().storage;
}

Buffer Buffer::range(std::size_t offset, std::size_t size) const {
  if (offset > size_ || size > size_ - offset) {
    fail<ArgumentError>("{} bytes from offset {} do not fit in a buffer of {} bytes", size, offset, size_);
  }
  return {allocation_, offset_ + offset, size};
}

void Buffer::freeze() const {
  allocation_->device().wait_for(allocation_->block(), Access::Read);
  allocation_->freeze();
}

bool Buffer::frozen() const {
  return allocation_->frozen();
}

}  // namespace anymetal
