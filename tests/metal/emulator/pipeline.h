#pragma once

#include "anymetal/reflection.h"
#include "backend/cpu/compiled_kernel.h"
#include "gpu.h"

namespace anymetal::metal_emulator {

class Function;

/// What a dispatch needs of its pipeline, and keeps alive.
struct Kernel {
  Kernel(KernelInfo kernel_info, const std::string& library);

  KernelInfo info;
  cpu::CompiledKernel code;
  std::size_t max_threads;
};

class Pipeline final : public GpuObject {
 public:
  Pipeline(Gpu& owner, std::shared_ptr<const Kernel> compiled);

  const std::shared_ptr<const Kernel> kernel;

 private:
  static const Class& type();

  std::size_t max_threads() const { return kernel->max_threads; }
  std::size_t static_threadgroup_memory() const { return kernel->code.static_threadgroup_bytes(); }
};

/// `options` is an MTLPipelineOption.
Handle* new_pipeline(const Function& function, std::size_t options, Handle** reflection, Handle** error);

}  // namespace anymetal::metal_emulator
