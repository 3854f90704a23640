// Drives the ops' own host code against a device that runs nothing, so that a machine with no GPU still finds the
// kernels, generated ones too, that CUDA or Apple's compiler would refuse.
#include <gtest/gtest.h>

#include <set>

#include "backend/cuda/blas.h"
#include "backend/cuda/kernel.h"
#include "backend/cuda/nvrtc.h"
#include "ops/common/kernels.h"
#include "ops/compile_only_backend.h"
#include "ops/every_op.h"
#include "runtime/device_state.h"
#include "runtime/options.h"

namespace anymetal::testing {
namespace {

void call_every_op(const CompileOnlyBackend::Builders& builders) {
  static auto* const devices =
      new std::vector<runtime::DeviceState*>();  // Like every device, these are never destroyed.
  for (const bool tuned : {true, false}) {
    devices->push_back(new runtime::DeviceState(runtime::resolve_options({.tuned = tuned}), [&](DiskCache& cache) {
      return std::make_unique<CompileOnlyBackend>(cache, builders);
    }));
    call_llama_ops(Device(*devices->back()));
  }
  call_general_ops(Device(*devices->back()));
}

std::set<std::string> built_in_kernel_names() {
  std::set<std::string> names = built_in_msl_kernels();
  for (const EmbeddedFile& file : ops::kernel_files()) {
    if (file.name.ends_with(".cu")) names.emplace(file.name);
    // Without cuBLASLt nothing asks for the stages around it.
    if (file.name != "linear/matmul_stages.metal" || cuda::Blas::available()) continue;
    const msl::Module stages(file.text, {.name = std::string(file.name)}, ops::kernel_files());
    for (const KernelInfo& kernel : stages.kernels()) names.erase(kernel.name);
  }
  return names;
}

TEST(BuiltInKernels, AllCompileForSm90) {
  try {
    cuda::require_nvrtc();
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  std::set<std::string> compiled;
  const auto note = [&](const KernelInfo& kernel, const std::string& cubin) {
    EXPECT_TRUE(cubin.starts_with("\177ELF")) << kernel.name;
    compiled.insert(kernel.name);
  };
  call_every_op(
      {[&](const auto& module, const KernelInfo& kernel, const auto& constants, DiskCache& cache) {
         note(kernel, cuda::compile_msl(module, kernel, constants, cuda::default_variant(kernel), 90, cache));
       },
       [&](const auto& source, DiskCache& cache) { note(source.info, cuda::compile_native(source, 90, cache)); }});
  EXPECT_EQ(compiled, built_in_kernel_names());
}

TEST(BuiltInKernels, AllPassTheStrictCheckAsMetalGetsThem) {
  std::set<std::string> sources;
  call_every_op({[&](const msl::Module& module, auto&&... /*rest*/) { sources.insert(module.self_contained_text()); },
                 [](auto&&... /*native*/) {}});
  ASSERT_GT(sources.size(), 20);
  for (const std::string& source : sources) {
    for (const StrictFinding& finding : check_strict(source)) ADD_FAILURE() << finding.message;
  }
}

}  // namespace
}  // namespace anymetal::testing
