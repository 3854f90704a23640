#pragma once

#include <memory>
#include <string>
#include <vector>

#include "anymetal/check.h"
#include "backend/command.h"
#include "backend/cpu/checker/sites.h"
#include "backend/cpu/compiled_kernel.h"
#include "support/thread_pool.h"

namespace anymetal::cpu {

#ifdef __linux__
inline constexpr bool can_check_kernels = true;
#else
inline constexpr bool can_check_kernels = false;
#endif

/// Runs a kernel that was compiled to show all that it does. docs/checker.md has the method.
class CheckedKernel {
 public:
  /// `code` was loaded from `library`. It and `info` must outlive this.
  CheckedKernel(const CompiledKernel& code, std::string library, std::shared_ptr<const msl::Module> module,
                const KernelInfo& info);

  /// Runs the whole dispatch, and returns its findings. Throws as CompiledKernel::run does.
  std::vector<Finding> run(const backend::Command& command, const backend::Grid& grid, ThreadPool& pool);

 private:
  abi::RunLane code_;
  std::string library_;
  std::shared_ptr<const msl::Module> module_;
  const KernelInfo& info_;
  Image image_;
  Sites sites_;
};

}  // namespace anymetal::cpu
