#include "ops/common/cuda_kernel.h"

#include <fmt/core.h>

#include "ops/common/kernels.h"
#include "runtime/device_state.h"
#include "tensor/footprint.h"

namespace anymetal::ops {
namespace {

backend::NativeSource describe(std::string_view file, std::initializer_list<CudaKernel::Parameter> parameters,
                               std::initializer_list<CudaKernel::Define> defines) {
  backend::NativeSource source;
  source.code.text = embedded_text(kernel_files(), file);
  for (const EmbeddedFile& header : kernel_files()) {
    if (header.name.ends_with(".h") || header.name.ends_with(".cuh")) source.code.headers.push_back(header);
  }
  source.code.options = {"--std=c++17"};
  for (const auto& [name, value] : defines) source.code.options.push_back(fmt::format("-D{}={}", name, value));

  source.info.name = file;
  source.info.threadgroup.push_back({.name = "shared", .space = AddressSpace::Threadgroup});
  for (const auto& [name, use] : parameters) {
    const auto index = static_cast<std::uint32_t>(source.info.buffers.size());
    source.info.buffers.push_back(
        {.name = std::string(name), .index = index, .writable = use == CudaKernel::Use::Write});
    if (use == CudaKernel::Use::ReadEarly) source.early_reads |= 1U << index;
  }
  return source;
}

}  // namespace

Pipeline CudaKernel::build(const Device& device, std::string_view file, std::initializer_list<Parameter> parameters,
                           std::initializer_list<Define> defines) {
  // One string, since every call of a tuned op hashes this.
  std::string settings;
  for (const auto& [name, value] : defines) settings.append(name).append("=").append(std::to_string(value)).append(" ");
  for (const auto& [name, use] : parameters) settings.append(name).push_back(static_cast<char>(use));
  const Digest key = Digest().add(file).add(settings);
  runtime::DeviceState& state = device.state();
  return state.pipelines().get_or_build(key, [&] {
    const backend::NativeSource source = describe(file, parameters, defines);
    return runtime::PipelineState{state, source.info, state.backend().compiler().compile(source), /*is_msl=*/false};
  });
}

int cuda_architecture(const Device& device) {
  return std::stoi(device.info().architecture.substr(std::string_view("sm_").size()));
}

bool is_vector_aligned(const Tensor& tensor) {
  return tensor::misalignment_of(tensor) == 0;
}

}  // namespace anymetal::ops
