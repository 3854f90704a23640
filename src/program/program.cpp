#include "anymetal/program.h"

#include "tensor/node.h"

namespace anymetal {

Program Program::trace(const Device& device, const std::function<std::vector<Tensor>()>& body) {
  tensor::Trace trace(device);
  std::vector<Tensor> outputs = body();

  for (const auto& storage : trace.temporaries()) storage->buffer = device.allocate(storage->size);
  CommandBuffer commands(device);
  for (const tensor::Node& node : trace.nodes()) node.encode(commands);
  return {std::move(commands), std::move(outputs)};
}

const std::vector<Tensor>& Program::run() const {
  commands_.device().stream().submit(commands_);
  return outputs_;
}

}  // namespace anymetal
