#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/variants.h"

namespace anymetal::cuda {

class Function;

std::string compile_msl(const msl::Module& module, const KernelInfo& kernel, const msl::ConstantValues& constants,
                        const msl::CudaVariant& variant, int architecture, DiskCache& cache);
std::string compile_native(const backend::NativeSource& source, int architecture, DiskCache& cache);

std::unique_ptr<backend::Kernel> load_kernel(Gpu& gpu, std::shared_ptr<const msl::Module> module,
                                             const KernelInfo& kernel, const msl::ConstantValues& constants);
std::unique_ptr<backend::Kernel> load_kernel(Gpu& gpu, const backend::NativeSource& source);

/// A dispatch in the driver's terms. It points into the command and into itself.
class KernelCall {
 public:
  explicit KernelCall(const backend::Command& command);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;

  const KernelNodeParams& params() const { return params_; }
  const std::string& name() const { return *name_; }
  /// Whether it may be launched while its predecessor still runs.
  bool may_start_early() const { return may_start_early_; }
  /// Whether it would then read buffers before it waits.
  bool reads_early() const { return reads_early_; }

 private:
  static constexpr std::size_t max_buffers = 31;

  void set_arguments(const backend::Command& command, const Function& function);
  void set_grid(const backend::Grid& grid, const Function& function);
  void set_threadgroup_memory(std::span<const std::uint32_t> sizes);

  std::array<Address, max_buffers> addresses_;
  std::array<void*, max_buffers + 4> arguments_;  ///< See msl::CudaVariant.
  msl::CudaLaunchInfo launch_info_{};
  Address counts_ = 0;
  std::uint32_t in_block_ = 0;
  std::vector<backend::InlineWord> value_block_;
  KernelNodeParams params_{};
  const std::string* name_;
  bool may_start_early_;
  bool reads_early_ = false;
};

}  // namespace anymetal::cuda
