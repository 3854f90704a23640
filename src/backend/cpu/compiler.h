#pragma once

#include "backend/compiler.h"
#include "backend/cpu/checker/checked_kernel.h"
#include "backend/cpu/compiled_kernel.h"

namespace anymetal::cpu {

inline constexpr backend::KernelLimits kernel_limits{1024, max_threadgroup_bytes};

class Kernel final : public backend::Kernel {
 public:
  Kernel(KernelInfo info, const std::string& library);
  /// Compiles it for the checker.
  Kernel(KernelInfo info, const std::shared_ptr<const msl::Module>& module, const msl::ConstantValues& constants,
         DiskCache& cache);

  const KernelInfo& info() const override { return info_; }
  backend::KernelLimits limits() const override;
  bool is_checked() const override { return checked_ != nullptr; }
  const CompiledKernel& code() const { return *code_; }
  /// If there is one, only it can run the code.
  CheckedKernel* checked() const { return checked_.get(); }

 private:
  KernelInfo info_;
  std::unique_ptr<CompiledKernel> code_;
  std::size_t static_threadgroup_bytes_;
  std::unique_ptr<CheckedKernel> checked_;
};

std::unique_ptr<backend::Compiler> create_compiler(DiskCache& cache, bool checks);

std::optional<std::vector<bundle::Code>> compile_for(std::string_view target, const backend::OfflineJob& job);

}  // namespace anymetal::cpu
