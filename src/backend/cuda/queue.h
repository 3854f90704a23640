#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/cuda/gpu.h"

namespace anymetal::cuda {

/// One CUDA stream. Commands go out at once and run in order; an event marks each signalled value.
std::unique_ptr<backend::Queue> create_queue(Gpu& gpu);

}  // namespace anymetal::cuda
