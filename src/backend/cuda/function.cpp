#include "backend/cuda/function.h"

#include <algorithm>

#include "backend/cuda/variants.h"
#include "support/fail.h"

namespace anymetal::cuda {

constexpr int first_with_dependent_launch = 90;

Function::Function(const Gpu& gpu, const std::string& cubin, KernelInfo info, msl::CudaVariant variant,
                   std::optional<std::uint32_t> early_reads)
    : info_(std::move(info)),
      variant_(std::move(variant)),
      early_reads_(gpu.architecture >= first_with_dependent_launch ? early_reads : std::nullopt),
      multiprocessors_(gpu.info.compute_units) {
  const ContextScope scope(gpu.context);
  const std::string action = fmt::format("load kernel '{}'", info_.name);
  ModuleObject* module = nullptr;
  check(api().module_load(&module, cubin.data()), action);
  module_ = {module, {gpu.context, api().module_unload}};
  check(api().module_function(&function_, module, "anymetal_entry"), action);

  int max_threads = 0;
  int static_bytes = 0;
  check(api().function_attribute(&max_threads, FunctionAttribute::MaxThreadsPerBlock, function_), action);
  check(api().function_attribute(&static_bytes, FunctionAttribute::StaticSharedBytes, function_), action);
  const int dynamic_bytes = static_cast<int>(gpu.info.max_threadgroup_memory) - static_bytes;
  check(api().function_set_attribute(function_, FunctionAttribute::MaxDynamicSharedBytes, dynamic_bytes), action);
  limits_ = {.max_threads_per_group = static_cast<std::uint32_t>(max_threads),
             .max_threadgroup_bytes = static_cast<std::size_t>(dynamic_bytes),
             .static_threadgroup_bytes = static_cast<std::size_t>(static_bytes)};
}

const backend::Kernel& Function::specialize(const backend::Command& command) const {
  if (grid_for(command) != variant_.grid) {
    throw ArgumentError("it is written in CUDA, so it takes no indirect grid and at most 65535 groups in y and z");
  }
  return *this;
}

unsigned Function::blocks_to_fill_gpu(std::uint32_t threads_per_block) const {
  // The most that a multiprocessor of any architecture holds.
  constexpr std::uint32_t max_warps = 64;
  constexpr std::uint32_t max_blocks = 32;
  return multiprocessors_ * std::min(max_blocks, max_warps / ((threads_per_block + 31) / 32));
}

}  // namespace anymetal::cuda
