#include "tensor/node.h"

#include "runtime/device_state.h"

namespace anymetal::tensor {
namespace {

thread_local Trace* current_trace = nullptr;

}  // namespace

void Node::encode(const Encoder& encoder) const {
  std::vector<Buffer> buffers;
  buffers.reserve(operands.size());
  for (const NodeOperand& operand : operands) buffers.push_back(operand.tensor.buffer());
  encode_with(encoder, buffers);
}

Trace::Trace(Device device) : device_(device) {
  if (current_trace != nullptr) throw ArgumentError("a program cannot be traced inside the trace of another");
  current_trace = this;
}

Trace::~Trace() {
  current_trace = nullptr;
}

Trace* Trace::current() {
  return current_trace;
}

void Trace::require_device(const Device& device, std::string_view role) const {
  device_.state().require_same(device.state(), role);
}

void Trace::add(const Device& device, Node node) {
  require_device(device, node.name);
  nodes_.push_back(std::move(node));
}

std::shared_ptr<Storage> Trace::declare(const Device& device, std::size_t size) {
  require_device(device, "tensor");
  return temporaries_.emplace_back(std::make_shared<Storage>(Storage{device, size, std::nullopt}));
}

void emit(const Device& device, Node node) {
  if (current_trace != nullptr) return current_trace->add(device, std::move(node));
  const Stream stream = device.stream();
  runtime::encode_in_order(stream, [&] { node.encode(stream); });
}

}  // namespace anymetal::tensor
