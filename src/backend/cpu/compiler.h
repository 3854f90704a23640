#pragma once

#include "backend/compiler.h"
#include "backend/cpu/compiled_kernel.h"

namespace anymetal::cpu {

inline constexpr backend::KernelLimits kernel_limits{1024, max_threadgroup_bytes};

class Kernel final : public backend::Kernel {
 public:
  explicit Kernel(const std::string& library) : code_(library) {}

  backend::KernelLimits limits() const override;
  const CompiledKernel& code() const { return code_; }

 private:
  CompiledKernel code_;
};

std::unique_ptr<backend::Compiler> create_compiler(DiskCache& cache);

std::optional<std::vector<bundle::Code>> compile_for(std::string_view target, const backend::OfflineJob& job);

}  // namespace anymetal::cpu
