#pragma once

#include <span>
#include <string_view>

#include "anymetal/argument.h"
#include "anymetal/encoder.h"
#include "anymetal/error.h"
#include "backend/command.h"

namespace anymetal::runtime {

class DeviceState;

/// Where validated commands go: a stream, or a recording.
class CommandSink {
 public:
  explicit CommandSink(DeviceState& device) : device_(device) {}
  CommandSink(const CommandSink&) = delete;
  CommandSink& operator=(const CommandSink&) = delete;
  virtual ~CommandSink() = default;

  DeviceState& device() const { return device_; }

  /// `buffers[i]` is behind the command's binding i, or null if that has no memory.
  virtual void add(backend::Command command, std::span<const Buffer* const> buffers) = 0;

 private:
  DeviceState& device_;
};

/// Checks that `device` may use `buffer` in this way. Messages call the buffer `role`.
backend::Binding bind(const DeviceState& device, const Buffer& buffer, bool writes, std::string_view role);

/// A buffer that a native command touches, or an unbound slot.
struct NativeOperand {
  std::optional<Buffer> buffer;
  Access access;
};

void encode_native(const Encoder& encoder, std::span<const NativeOperand> operands, backend::Native native);

}  // namespace anymetal::runtime
