#include "ops/common/kernels.h"

#include <algorithm>

#include "msl/module.h"
#include "support/fail.h"
#include "support/once_map.h"

namespace anymetal::ops {

Pipeline built_in(const Device& device, std::string_view file, std::string_view kernel, const Constants& constants,
                  std::string_view define) {
  static auto* const modules = new OnceMap<std::string, Module>();  // Outlives the host's static destructors.
  const Module& module = modules->get_or_build(std::string(file).append(define), [&] {
    SourceOptions options{.name = std::string(file)};
    if (!define.empty()) options.defines.emplace(define, "1");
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

}  // namespace anymetal::ops
