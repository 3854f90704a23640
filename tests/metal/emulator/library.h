#pragma once

#include <string_view>

#include "compile_options.h"
#include "gpu.h"

namespace anymetal::metal_emulator {

/// The source must be self-contained. Its kernels are only parsed here, and are compiled with their pipelines.
Handle* compile_library(Gpu& gpu, std::string_view source, const CompileOptions* options, Handle** error);

/// The emulator's ".metallib" is "MTLB" followed by source, which gets precise math.
Handle* load_library(Gpu& gpu, std::string_view data, Handle** error);

}  // namespace anymetal::metal_emulator
