#include "runtime/apple_limits.h"

#include <fmt/core.h>

#include "backend/compiler.h"
#include "support/arithmetic.h"

namespace anymetal::runtime {

void require_apple_limits(const backend::Command& command, const check::Suppressions& suppressions) {
  constexpr std::size_t most_threadgroup_bytes = 32768;
  constexpr std::size_t constant_alignment = 4;
  const auto& dispatch = std::get<backend::Dispatch>(command.action);
  const KernelInfo& kernel = dispatch.kernel->info();

  std::size_t bytes = dispatch.kernel->limits().static_threadgroup_bytes;
  for (const std::uint32_t size : dispatch.threadgroup_bytes) bytes += round_up(size, 16);
  if (bytes > most_threadgroup_bytes) {
    suppressions.raise({.kind = Finding::Kind::AppleLimit,
                        .summary = fmt::format("it takes {} bytes of threadgroup memory, but Apple's GPUs have {}",
                                               bytes, most_threadgroup_bytes),
                        .kernel = kernel.name});
  }
  for (std::size_t i = 0; i < dispatch.parameters; ++i) {
    const ParameterInfo& parameter = kernel.buffers[i];
    const std::size_t offset = command.bindings[i].offset;
    if (parameter.space != AddressSpace::Constant || offset % constant_alignment == 0) continue;
    suppressions.raise({.kind = Finding::Kind::AppleLimit,
                        .summary = fmt::format("misaligned binding: '{}' is at offset {}, but Apple's GPUs need a "
                                               "multiple of {} for constant memory",
                                               parameter.name, offset, constant_alignment),
                        .kernel = kernel.name,
                        .argument = parameter.name});
  }
}

}  // namespace anymetal::runtime
