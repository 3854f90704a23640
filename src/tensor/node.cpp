#include "tensor/node.h"

#include "runtime/device_state.h"

namespace anymetal::tensor {
namespace {

thread_local Trace* current_trace = nullptr;

}  // namespace

Trace::Trace(std::optional<Device> device) : device_(device) {
  if (current_trace != nullptr) throw ArgumentError("a program cannot be traced inside the trace of another");
  current_trace = this;
}

Trace::~Trace() {
  current_trace = nullptr;
}

Trace* Trace::current() {
  return current_trace;
}

void Trace::require_device(const Device& device, std::string_view role) {
  if (!device_) device_ = device;
  device_->state().require_same(device.state(), role);
}

void Trace::require_known(const Tensor& tensor) const {
  if (!tensor.storage()->buffer && !known_.contains(tensor.storage().get())) refuse_traced_tensor();
}

void Trace::add(const Device& device, Node node) {
  require_device(device, node.name);
  for (const NodeOperand& operand : node.operands) {
    require_device(operand.tensor.device(), "tensor");
    require_known(operand.tensor);
  }
  nodes_.push_back(std::move(node));
}

std::shared_ptr<Storage> Trace::declare(const Device& device, std::size_t size) {
  require_device(device, "tensor");
  declared_.push_back(std::make_shared<Storage>(Storage{device, size, std::nullopt}));
  known_.insert(declared_.back().get());
  return declared_.back();
}

void emit(const Device& device, Node node) {
  if (current_trace != nullptr) return current_trace->add(device, std::move(node));
  std::vector<Buffer> buffers;
  buffers.reserve(node.operands.size());
  for (const NodeOperand& operand : node.operands) buffers.push_back(operand.tensor.buffer());
  const Stream stream = device.stream();
  runtime::encode_in_order(stream, [&] { node.encode_with(stream, buffers); });
}

void refuse_traced_tensor() {
  throw ArgumentError(
      "a tensor made during a trace has no memory and no value; return it from the traced function, or write it to a "
      "tensor made outside");
}

}  // namespace anymetal::tensor
