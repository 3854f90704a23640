#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "anymetal/buffer.h"

// Memory that another library uses too. These take the device's lock, and buffers that are not empty.
namespace anymetal::runtime {

/// Orders all later work on the buffer after what is in the library's stream now.
void take_from(std::uintptr_t stream, const Buffer& buffer);

/// Orders the library's stream after all pending work on the buffer. The host waits where there is no such stream.
void hand_to(std::optional<std::uintptr_t> stream, const Buffer& buffer);

/// Null unless the host sees the very bytes that commands do.
std::byte* shared_host_address(const Buffer& buffer);
bool is_import(const Buffer& buffer);

/// Keeps memory in place for a library, which may let go of it before its own work has ended. It does not wait.
class Loan {
 public:
  explicit Loan(const Buffer& buffer);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  const NativeHandle& handle() const { return handle_; }

 private:
  Buffer buffer_;
  NativeHandle handle_;
};

}  // namespace anymetal::runtime
