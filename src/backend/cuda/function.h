#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backend/compiler.h"
#include "backend/cuda/gpu.h"

namespace anymetal::cuda {

/// A cubin, loaded. It is what `specialize` gives, and what a KernelCall launches.
class Function final : public backend::Kernel {
 public:
  /// `early_reads` is that of backend::NativeSource, or none if the kernel does not wait for its predecessor itself.
  Function(const Gpu& gpu, const std::string& cubin, KernelInfo info, msl::CudaVariant variant,
           std::optional<std::uint32_t> early_reads = 0);

  const KernelInfo& info() const override { return info_; }
  backend::KernelLimits limits() const override { return limits_; }
  const Kernel& specialize(const backend::Command& command) const override;

  FunctionObject* handle() const { return function_; }
  const msl::CudaVariant& variant() const { return variant_; }
  /// None if it must not start before its predecessor has ended.
  std::optional<std::uint32_t> early_reads() const { return early_reads_; }

  /// At least as many as can run at once. More do no harm, since blocks never wait for each other.
  unsigned blocks_to_fill_gpu(std::uint32_t threads_per_block) const;

 private:
  KernelInfo info_;
  msl::CudaVariant variant_;
  std::optional<std::uint32_t> early_reads_;
  std::uint32_t multiprocessors_;
  Owned<ModuleObject> module_;
  FunctionObject* function_ = nullptr;
  backend::KernelLimits limits_;
};

}  // namespace anymetal::cuda
