#pragma once

#include "backend/compiler.h"
#include "backend/cpu/compiled_kernel.h"

namespace anymetal::cpu {

inline constexpr backend::KernelLimits kernel_limits{1024, max_threadgroup_bytes};

class Kernel final : public backend::Kernel {
 public:
  Kernel(const msl::Module& module, const KernelInfo& info, const msl::ConstantValues& constants, DiskCache& cache)
      : code_(module, info, constants, cache) {}

  backend::KernelLimits limits() const override { return kernel_limits; }
  const CompiledKernel& code() const { return code_; }

 private:
  CompiledKernel code_;
};

std::unique_ptr<backend::Compiler> create_compiler(DiskCache& cache);

bool compile_for(std::string_view target, const msl::Module& module, const KernelInfo& kernel,
                 const msl::ConstantValues& constants, DiskCache& cache);

}  // namespace anymetal::cpu
