#pragma once

#include "backend/compiler.h"
#include "backend/metal/gpu.h"

namespace anymetal::metal {

/// Metal keeps compiled code on disk itself, so `cache` only counts.
std::unique_ptr<backend::Compiler> create_compiler(Gpu& gpu, DiskCache& cache);

}  // namespace anymetal::metal
