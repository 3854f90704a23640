#include "anymetal/encoder.h"

#include <array>

#include "runtime/command_sink.h"
#include "runtime/device_state.h"
#include "support/fail.h"

namespace anymetal {
namespace runtime {

backend::Binding bind(const DeviceState& device, const Buffer& buffer, bool writes, std::string_view role) {
  const Allocation& allocation = *buffer.allocation();
  device.require_same(allocation.device(), role);
  const bool frozen = allocation.frozen();
  if (writes && frozen) fail<ArgumentError>("'{}' would be written, but its buffer is frozen", role);
  return {allocation.block().memory.get(), buffer.offset(), buffer.size(), writes, frozen};
}

void encode_native(const Encoder& encoder, std::span<const NativeOperand> operands, backend::Native native) {
  backend::Command command{.action = std::move(native)};
  std::vector<const Buffer*> buffers;
  for (const auto& [buffer, access] : operands) {
    buffers.push_back(buffer ? &*buffer : nullptr);
    command.bindings.push_back(buffer ? bind(encoder.sink().device(), *buffer, access == Access::ReadWrite, "operand")
                                      : backend::Binding{});
  }
  encoder.sink().add(std::move(command), buffers);
}

}  // namespace runtime

Device Encoder::device() const {
  return Device(sink_->device());
}

void Encoder::copy(const Buffer& source, const Buffer& target) const {
  const backend::Binding from = runtime::bind(sink_->device(), source, false, "source");
  const backend::Binding to = runtime::bind(sink_->device(), target, true, "target");
  if (from.size != to.size) {
    fail<ArgumentError>("a copy needs equal sizes, but the source has {} bytes and the target {}", from.size, to.size);
  }
  if (from.size == 0) return;
  if (from.memory == to.memory && from.offset < to.offset + to.size && to.offset < from.offset + from.size) {
    fail<ArgumentError>("a copy of {} bytes from offset {} to offset {} of one allocation overlaps itself", from.size,
                        from.offset, to.offset);
  }
  sink_->add({.bindings = {from, to}, .action = backend::Copy{}}, std::array{&source, &target});
}

void Encoder::fill(const Buffer& target, std::uint8_t byte) const {
  const backend::Binding to = runtime::bind(sink_->device(), target, true, "target");
  if (to.size > 0) sink_->add({.bindings = {to}, .action = backend::Fill{byte}}, std::array{&target});
}

}  // namespace anymetal
