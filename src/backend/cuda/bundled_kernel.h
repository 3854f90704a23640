#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/compiler.h"
#include "backend/cuda/gpu.h"

// A kernel in a bundle has a fixed set of variants, which between them serve every dispatch.
namespace anymetal::cuda {

/// The cubins, by the names of their variants.
std::map<std::string, std::string> compile_bundled_variants(const backend::OfflineJob& job, int architecture);

std::unique_ptr<backend::Kernel> load_bundled_kernel(const Gpu& gpu, const KernelInfo& kernel,
                                                     const bundle::Code& code);

}  // namespace anymetal::cuda
