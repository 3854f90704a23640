#pragma once

#include "backend/compiler.h"
#include "backend/cuda/gpu.h"

namespace anymetal::cuda {

std::unique_ptr<backend::Compiler> create_compiler(Gpu& gpu);

bool compile_for(std::string_view target, const msl::Module& module, const KernelInfo& kernel,
                 const msl::ConstantValues& constants, DiskCache& cache);

}  // namespace anymetal::cuda
