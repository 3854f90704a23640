#pragma once

#include "backend/compiler.h"
#include "backend/metal/gpu.h"

namespace anymetal::metal {

/// Copies the bytes. Throws FormatError.
std::unique_ptr<backend::OpenMetallib> open_metallib(const Gpu& gpu, DiskCache& cache, std::string_view bytes,
                                                     const std::string& name);

}  // namespace anymetal::metal
