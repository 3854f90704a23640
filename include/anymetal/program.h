#pragma once

#include <functional>
#include <vector>

#include "anymetal/command_buffer.h"
#include "anymetal/tensor.h"

namespace anymetal {

/// Ops and kernel calls, traced once and replayed as one command buffer. Cheap to copy.
///
/// Tensors that the traced function captures are the program's inputs and state: each run sees their contents at that
/// time. So whatever changes between runs, such as a position, has to be a tensor.
class Program {
 public:
  /// Calls `body` once, on this thread, and runs none of its ops.
  static Program trace(const Device& device, const std::function<std::vector<Tensor>()>& body);

  /// Submits the program to the calling thread's stream, and returns what `body` returned. The next run overwrites
  /// those tensors.
  const std::vector<Tensor>& run() const;

  const CommandBuffer& commands() const { return commands_; }

 private:
  Program(CommandBuffer commands, std::vector<Tensor> outputs)
      : commands_(std::move(commands)), outputs_(std::move(outputs)) {}

  CommandBuffer commands_;
  std::vector<Tensor> outputs_;
};

}  // namespace anymetal
