#pragma once

#include "backend/compiler.h"
#include "backend/cuda/gpu.h"

namespace anymetal::cuda {

std::unique_ptr<backend::Compiler> create_compiler(Gpu& gpu);

std::optional<std::vector<bundle::Code>> compile_for(std::string_view target, const backend::OfflineJob& job);

}  // namespace anymetal::cuda
