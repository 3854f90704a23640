#pragma once

#include <span>

#include "backend/backend.h"
#include "backend/cuda/gpu.h"

namespace anymetal::cuda {

/// Commands as a CUDA graph with their edges, so that independent ones overlap. It may be destroyed while it runs.
class Graph final : public backend::Executable {
 public:
  Graph(Gpu& gpu, std::span<const backend::Command> commands);

  GraphExecObject* handle() const { return executable_.get(); }

 private:
  Owned<GraphExecObject> executable_;
};

/// Queues a native command on a stream. The context must be current.
void run_native(Gpu& gpu, const backend::Command& command, StreamObject* stream);

}  // namespace anymetal::cuda
