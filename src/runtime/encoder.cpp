#include "anymetal/encoder.h"

#include <array>

#include "runtime/command_sink.h"
#include "runtime/device_state.h"
#include "support/fail.h"

namespace anymetal {
namespace runtime {

void CommandSink::add_copy(const Buffer& source, const Buffer& target, const Counters& counts) {
  const std::array<BufferUse, 2> uses{{{&source, transfer_source}, {&target, transfer_target}}};
  add({.bindings = {binding_of(uses[0]), binding_of(uses[1])}, .action = backend::Copy{}}, uses, counts);
}

void require_disjoint_copy(Range source, Range target) {
  if (!source.overlaps(target)) return;
  fail<ArgumentError>("a copy of {} bytes overlaps itself: its ranges start {} bytes apart", source.end - source.begin,
                      std::max(source.begin, target.begin) - std::min(source.begin, target.begin));
}

void encode_native(const Encoder& encoder, std::span<const NativeOperand> operands, backend::Native native) {
  backend::Command command{.action = std::move(native)};
  std::vector<BufferUse> uses;
  for (const auto& [buffer, access] : operands) {
    const BufferUse& use =
        uses.emplace_back(BufferUse{buffer ? &*buffer : nullptr, dispatch_need(access == Access::ReadWrite)});
    if (buffer) require_allowed(encoder.sink().device(), *buffer, use.need, "operand");
    command.bindings.push_back(buffer ? binding_of(use) : backend::Binding{});
  }
  encoder.sink().add(std::move(command), uses, {});
}

}  // namespace runtime

Device Encoder::device() const {
  return Device(sink_->device());
}

void Encoder::copy(const Buffer& source, const Buffer& target) const {
  runtime::require_allowed(sink_->device(), source, runtime::transfer_source, "source");
  runtime::require_allowed(sink_->device(), target, runtime::transfer_target, "target");
  if (source.size() != target.size()) {
    fail<ArgumentError>("a copy needs equal sizes, but the source has {} bytes and the target {}", source.size(),
                        target.size());
  }
  // Allocations with no memory yet are checked against each other when they are submitted.
  if (source.allocation() == target.allocation() ||
      (source.allocation()->address() != 0 && target.allocation()->address() != 0)) {
    runtime::require_disjoint_copy(runtime::range_of(source), runtime::range_of(target));
  }
  if (source.size() == 0) return;
  sink_->add_copy(source, target, {.device_to_device = runtime::Counters::Copies::one(source.size())});
}

void Encoder::fill(const Buffer& target, FillPattern pattern) const {
  const runtime::BufferUse use{&target, runtime::transfer_target};
  runtime::require_allowed(sink_->device(), target, use.need, "target");
  if (target.size() == 0) return;
  sink_->add({.bindings = {binding_of(use)}, .action = backend::Fill{pattern.bytes()}}, std::span(&use, 1), {});
}

void Encoder::update_bytes(std::span<const std::byte> host, const Buffer& target) const {
  runtime::require_allowed(sink_->device(), target, runtime::transfer_target, "target");
  if (host.size() != target.size()) {
    fail<ArgumentError>("the host data has {} bytes, but the buffer has {}", host.size(), target.size());
  }
  if (!host.empty()) sink_->update(host, target);
}

void Encoder::barrier() const {
  sink_->barrier();
}

}  // namespace anymetal
