#include "command.h"

#include <cstring>
#include <limits>

#include "buffer_memory.h"
#include "lock.h"
#include "pipeline.h"
#include "support/fail.h"
#include "support/overloaded.h"

namespace anymetal::metal_emulator {
namespace {

void read_indirect_grid(const std::byte* counts, cpu::KernelLaunch& launch) {
  auto& groups = launch.groups;
  std::memcpy(groups.data(), counts, sizeof(groups));
  const double total = static_cast<double>(groups[0]) * groups[1] * groups[2];
  bool is_absurd = total > std::numeric_limits<std::int32_t>::max();
  for (std::size_t axis = 0; axis < 3; ++axis) {
    is_absurd |= __builtin_mul_overflow(groups[axis], launch.group_size[axis], &launch.threads[axis]) && total > 0;
  }
  if (is_absurd) fail<DeviceError>("an indirect dispatch read {}x{}x{} groups", groups[0], groups[1], groups[2]);
}

void run_kernel(const Dispatch& dispatch) {
  cpu::KernelLaunch launch{dispatch.arguments, dispatch.threadgroup_bytes, dispatch.threads, dispatch.group_size};
  if (dispatch.indirect_groups != nullptr) {
    read_indirect_grid(dispatch.indirect_groups, launch);
  } else {
    for (std::size_t axis = 0; axis < 3; ++axis)
      launch.groups[axis] = (launch.threads[axis] - 1) / launch.group_size[axis] + 1;
  }
  dispatch.kernel->code.run(launch, 0, std::uint64_t{launch.groups[0]} * launch.groups[1] * launch.groups[2]);
}

}  // namespace

void execute(const Command& command) {
  std::visit(Overloaded{
                 [](const Dispatch& dispatch) { run_kernel(dispatch); },
                 [](const Copy& copy) { std::memmove(copy.destination, copy.source, copy.size); },
                 [](const Fill& fill) { std::memset(fill.destination, fill.value, fill.size); },
                 [](const Synchronize& synchronize) {
                   const Lock lock;
                   synchronize.memory->synchronize();
                 },
             },
             command);
}

std::string describe(const Command& command) {
  return std::visit(Overloaded{
                        [](const Dispatch& dispatch) { return "dispatch " + dispatch.kernel->info.name; },
                        [](const Copy& copy) { return fmt::format("copy {} bytes", copy.size); },
                        [](const Fill& fill) { return fmt::format("fill {} bytes", fill.size); },
                        [](const Synchronize&) { return std::string("synchronize"); },
                    },
                    command);
}

}  // namespace anymetal::metal_emulator
