#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "anymetal/command_buffer.h"
#include "anymetal/encoder.h"
#include "anymetal/event.h"

namespace anymetal {

/// Runs commands as they come, without waiting for them. Streams run side by side, except that commands which
/// conflict over some bytes keep the order of the calls, whichever streams they are on.
///
/// Copies name the same stream, and any thread may use them. Dropping the last one submits what is pending.
class Stream : public Encoder {
 public:
  /// A new stream. `Device::stream` gives the calling thread's own.
  explicit Stream(const Device& device);

  void submit(const CommandBuffer& commands, const BindingTable& table = {}) const;

  /// An update that keeps its place in the order of calls even with `Hazards::Manual`.
  template <class Container>
  void upload(const Container& host, const Buffer& target) const {
    upload_bytes(std::as_bytes(std::span(host)), target);
  }
  void upload_bytes(std::span<const std::byte> host, const Buffer& target) const;

  /// Waits for the commands that write `source`, held ones too, then copies all of it to contiguous host memory.
  template <class Container>
  void download(const Buffer& source, Container&& host) const {
    download_bytes(source, std::as_writable_bytes(std::span(host)));
  }
  void download_bytes(const Buffer& source, std::span<std::byte> host) const;

  /// Signals the event when all earlier commands have ended, or fails it if they did not.
  void signal(const Event& event, std::uint64_t value) const;
  /// Later commands start once the event has reached `value`. A stream holds no work back, so this call blocks until
  /// that signal has been made, or submitted to this device; a Queue never blocks.
  void wait(const Event& event, std::uint64_t value, Timeout timeout = {}) const;

  /// Its `CUstream`, for a library that is to make it wait; or 0 on a device that has none.
  std::uintptr_t native_handle() const;

  /// Hands batched commands to the device now.
  void flush() const;

  /// Waits for all of this stream's commands. Like every wait, it throws if one of them failed.
  void synchronize(Timeout timeout = {}) const;
};

}  // namespace anymetal
