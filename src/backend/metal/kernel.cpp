#include "backend/metal/kernel.h"

#include "backend/metal/data_types.h"
#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal::metal {

BuiltPipeline build_pipeline(const Gpu& gpu, MTL::Library& library, const KernelInfo& kernel,
                             std::span<const FunctionConstantInfo> declared, const msl::ConstantValues& constants) {
  const auto values = create<MTL::FunctionConstantValues>();
  for (const FunctionConstantInfo& constant : declared) {
    const auto given = constants.find(constant.index);
    if (given == constants.end()) continue;
    values->setConstantValue(given->second.data(), data_type_of(constant.type), NS::UInteger{constant.index});
  }

  NS::Error* error = nullptr;
  BuiltPipeline built;
  if (const auto function = NS::TransferPtr(library.newFunction(string_of(kernel.name), values.get(), &error))) {
    constexpr MTL::PipelineOption options = MTL::PipelineOptionBindingInfo | MTL::PipelineOptionBufferTypeInfo;
    built.state =
        NS::TransferPtr(gpu.device->newComputePipelineState(function.get(), options, &built.reflection, &error));
  }
  if (!built.state || built.reflection == nullptr) {
    fail<CompileError>("Metal cannot build kernel '{}' of {}: {}", kernel.name, kernel.location.file, text_of(error));
  }
  return built;
}

Kernel::Kernel(const Gpu& gpu, Owned<MTL::ComputePipelineState> pipeline, KernelInfo info)
    : pipeline_(std::move(pipeline)), info_(std::move(info)) {
  const std::size_t taken = pipeline_->staticThreadgroupMemoryLength();
  const std::size_t most = gpu.info.max_threadgroup_memory;
  if (taken > most) {
    fail<CompileError>("kernel '{}' of {} declares {} bytes of threadgroup memory, but {} has {}", info_.name,
                       info_.location.file, taken, gpu.info.name, most);
  }
  limits_ = {.max_threads_per_group = static_cast<std::uint32_t>(pipeline_->maxTotalThreadsPerThreadgroup()),
             .max_threadgroup_bytes = most - round_up(taken, 16),
             .static_threadgroup_bytes = taken,
             .simd_width = static_cast<std::uint32_t>(pipeline_->threadExecutionWidth())};
}

}  // namespace anymetal::metal
