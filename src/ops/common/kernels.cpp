#include "ops/common/kernels.h"

#include <algorithm>

#include "msl/module.h"
#include "support/fail.h"
#include "support/once_map.h"

namespace anymetal::ops {

Pipeline built_in(const Device& device, std::string_view file, std::string_view kernel, const Constants& constants) {
  static auto* const modules = new OnceMap<std::string, Module>();  // Outlives the host's static destructors.
  const std::string name(file);
  const Module& module = modules->get_or_build(name, [&] {
    const SourceOptions options{.name = name};
    return Module(std::make_shared<const msl::Module>(embedded_text(kernel_files(), file), options, kernel_files()));
  });
  return device.library(module).pipeline(kernel, constants);
}

std::int64_t simd_group_size(const Pipeline& pipeline, std::int64_t wanted) {
  constexpr std::int64_t width = 32;
  const std::int64_t size = std::min<std::int64_t>(wanted, pipeline.max_threads_per_group() / width * width);
  if (pipeline.simd_width() == width && size > 0) return size;
  fail<DeviceError>(
      "the built-in kernel '{}' needs SIMD groups of {} threads, but on {} it gets {}; use another device",
      pipeline.info().name, width, pipeline.device().info().name,
      std::min(pipeline.simd_width(), pipeline.max_threads_per_group()));
}

Reduction built_in_reduction(const Device& device, std::string_view file, std::string_view kernel,
                             const Constants& constants) {
  Reduction reduction{built_in(device, file, kernel, constants), reduction_threads};
  // Each size makes another pipeline, with a limit of its own.
  while (simd_group_size(reduction.pipeline, reduction.group_size) < reduction.group_size) {
    reduction.group_size = simd_group_size(reduction.pipeline, reduction.group_size);
    Constants smaller = constants;
    smaller.emplace_back("fewer_threads", reduction.group_size);
    reduction.pipeline = built_in(device, file, kernel, smaller);
  }
  return reduction;
}

}  // namespace anymetal::ops
