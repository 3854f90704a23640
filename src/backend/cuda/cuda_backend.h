#pragma once

#include "backend/cuda/driver_api.h"
#include "backend/registry.h"

namespace anymetal::cuda {

class Blas;

/// What a native command gets on CUDA, with the device's context current. The command only queues work on `stream`,
/// which may be capturing a graph.
struct NativeContext : backend::NativeContext {
  StreamObject* stream;
  Blas& blas;
};

backend::Driver driver();

}  // namespace anymetal::cuda
