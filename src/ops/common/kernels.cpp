#include "ops/common/kernels.h"

#include "msl/module.h"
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

}  // namespace anymetal::ops
