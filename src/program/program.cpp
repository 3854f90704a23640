#include "anymetal/program.h"

#include <unordered_set>

#include "runtime/recording.h"
#include "tensor/node.h"

namespace anymetal {
namespace {

/// Called eagerly, the function would upload its tensors afresh each time, so each run starts by restoring those that
/// the program writes.
void restore_written_uploads(const tensor::Trace& trace, const CommandBuffer& commands) {
  std::unordered_set<const runtime::Allocation*> written;
  for (const tensor::Node& node : trace.nodes()) {
    for (const auto& [tensor, access] : node.operands) {
      if (access == Access::ReadWrite) written.insert(tensor.buffer().allocation().get());
    }
  }
  for (const auto& storage : trace.uploads()) {
    const Buffer& buffer = *storage->buffer;
    if (!written.contains(buffer.allocation().get())) continue;
    const runtime::ImmediateWork allowed(true);
    const Buffer original = storage->device.allocate(buffer.size());
    const Stream stream = storage->device.stream();
    runtime::encode_in_order(stream, [&] { stream.copy(buffer, original); });
    commands.copy(original, buffer);
  }
}

}  // namespace

Program Program::trace(const Device& device, const std::function<std::vector<Tensor>()>& body) {
  tensor::Trace trace(device);
  std::vector<Tensor> outputs = body();

  for (const auto& storage : trace.temporaries()) storage->buffer = device.allocate(storage->size);
  CommandBuffer commands(device);
  runtime::recording_of(commands).derive_order();  // A trace has no way to ask for a barrier.
  restore_written_uploads(trace, commands);
  for (const tensor::Node& node : trace.nodes()) node.encode(commands);
  return {std::move(commands), std::move(outputs)};
}

const std::vector<Tensor>& Program::run() const {
  commands_.device().stream().submit(commands_);
  return outputs_;
}

}  // namespace anymetal
