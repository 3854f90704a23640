#include "runtime/transfer_kernels.h"

#include <cstring>

#include "runtime/device_state.h"
#include "runtime/grid.h"
#include "support/embedded_file.h"

namespace anymetal::runtime {

std::span<const EmbeddedFile> runtime_kernel_files();

namespace {

constexpr std::size_t wide_unit = 16;

/// As in transfer.metal.
struct Transfer {
  std::uint64_t units;
  std::uint32_t pattern;
  std::uint32_t padding = 0;
};

}  // namespace

const Module& transfer_kernels() {
  static const auto* const module =  // Outlives the host's static destructors.
      new Module(embedded_text(runtime_kernel_files(), "transfer.metal"), {.name = "transfer.metal"});
  return *module;
}

std::size_t kernel_unit_for(const DeviceState& device, const backend::Command& transfer) {
  if (device.backend().can_transfer(transfer)) return 0;
  std::size_t low_bits = 0;
  for (const backend::Binding& binding : transfer.bindings) low_bits |= binding.offset | binding.size;
  return low_bits % wide_unit == 0 ? wide_unit : 1;
}

void lower_to_kernel(DeviceState& device, backend::Command& transfer, std::size_t unit) {
  const auto* fill = std::get_if<backend::Fill>(&transfer.action);
  const Pipeline pipeline = Device(device)
                                .library(transfer_kernels())
                                .pipeline(fmt::format("{}_{}", fill != nullptr ? "fill" : "copy", unit));
  const Transfer arguments{transfer.bindings[0].size / unit, fill != nullptr ? fill->word() : 0};

  transfer.bindings.push_back({.size = sizeof(arguments), .is_inline = true});
  auto& dispatch = transfer.action.emplace<backend::Dispatch>();
  dispatch.parameters = static_cast<std::uint32_t>(transfer.bindings.size());
  dispatch.inline_data.resize(backend::inline_capacity(sizeof(arguments)) / sizeof(backend::InlineWord));
  std::memcpy(dispatch.inline_data.data(), &arguments, sizeof(arguments));
  constexpr std::uint64_t most_threads = 1 << 24;
  dispatch.grid = resolve_grid({.threads = std::min(arguments.units, most_threads)}, pipeline.max_threads_per_group());
  dispatch.kernel = &pipeline.state().kernel->specialize(transfer);
}

}  // namespace anymetal::runtime
