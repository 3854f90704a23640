#pragma once

#include <span>

#include "backend/backend.h"
#include "backend/cpu/compiled_kernel.h"
#include "support/thread_pool.h"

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

/// Runs a list of commands to its end. Neighbouring dispatches with no edge between them share the pool.
void execute(std::span<const backend::Command> commands, ThreadPool& pool);

}  // namespace anymetal::cpu
