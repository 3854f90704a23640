#pragma once

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/command_sink.h"
#include "runtime/device_state.h"
#include "tensor/node.h"

namespace anymetal::ops {

/// A faster form of an op for one backend. `emit` returns false, having emitted nothing, for a problem or a device that
/// it is not written for.
template <class Problem>
struct TunedVersion {
  backend::Kind backend;
  bool (*emit)(const Problem&);
};

/// Whether the device takes the tuned versions of a backend.
inline bool is_tuned_for(const Device& device, backend::Kind backend) {
  return device.options().tuned.value() && device.state().backend().kind() == backend;
}

/// Emits the first version that takes the problem. If this returns false, the op falls back to its MSL kernel.
template <class Problem>
bool emit_tuned(const Device& device, const Problem& problem, std::initializer_list<TunedVersion<Problem>> versions) {
  for (const TunedVersion<Problem>& version : versions) {
    if (is_tuned_for(device, version.backend) && version.emit(problem)) return true;
  }
  return false;
}

/// A tensor that a native command touches. An absent one has a null address.
struct NativeTensor {
  std::optional<Tensor> tensor;
  Access access = Access::Read;
};

/// Emits a native command. `run` takes the backend's `Context`, and must capture no tensor. `name` is a literal.
template <class Context, class Run>
void emit_native(const Device& device, std::string_view name, std::initializer_list<NativeTensor> tensors,
                 const Run& run) {
  tensor::Node node{.name = name};
  std::vector<std::optional<Access>> slots;
  for (const NativeTensor& slot : tensors) {
    slots.push_back(slot.tensor ? std::optional(slot.access) : std::nullopt);
    if (slot.tensor) node.operands.push_back({*slot.tensor, slot.access});
  }
  node.encode_with = [slots, run, name](const Encoder& encoder, std::span<const Buffer> buffers) {
    std::vector<runtime::NativeOperand> operands(slots.size());
    for (std::size_t slot = 0, next = 0; slot < slots.size(); ++slot) {
      if (slots[slot]) operands[slot] = {buffers[next++], *slots[slot]};
    }
    runtime::encode_native(
        encoder, operands,
        {[run](const backend::NativeContext& context) { run(static_cast<const Context&>(context)); }, name});
  };
  tensor::emit(device, std::move(node));
}

}  // namespace anymetal::ops
