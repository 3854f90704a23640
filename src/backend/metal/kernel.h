#pragma once

#include <span>

#include "backend/compiler.h"
#include "backend/metal/gpu.h"

namespace anymetal::metal {

/// A pipeline, and its reflection, which lives until the Pool ends.
struct BuiltPipeline {
  Owned<MTL::ComputePipelineState> state;
  MTL::ComputePipelineReflection* reflection = nullptr;
};

/// `declared` gives the types of `constants`, and leaves out those that the kernel cannot use. Needs a Pool, and throws
/// CompileError.
BuiltPipeline build_pipeline(const Gpu& gpu, MTL::Library& library, const KernelInfo& kernel,
                             std::span<const FunctionConstantInfo> declared, const msl::ConstantValues& constants);

class Kernel final : public backend::Kernel {
 public:
  /// Needs a Pool.
  Kernel(const Gpu& gpu, Owned<MTL::ComputePipelineState> pipeline, KernelInfo info);

  backend::KernelLimits limits() const override { return limits_; }
  const MTL::ComputePipelineState* pipeline() const { return pipeline_.get(); }
  const KernelInfo& info() const override { return info_; }

 private:
  Kept<MTL::ComputePipelineState> pipeline_;
  KernelInfo info_;
  backend::KernelLimits limits_;
};

}  // namespace anymetal::metal
