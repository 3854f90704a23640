#include "backend/cpu/execute.h"

#include <cstring>
#include <vector>

#include "backend/cpu/compiler.h"
#include "backend/cpu/cpu_backend.h"
#include "support/overloaded.h"

namespace anymetal::cpu {
namespace {

using backend::Command;

std::vector<void*> addresses_of(const Command& command) {
  std::vector<void*> addresses;
  addresses.reserve(command.bindings.size());
  for (const backend::Binding& binding : command.bindings) {
    if (binding.is_inline) {
      addresses.push_back(const_cast<std::byte*>(std::get<backend::Dispatch>(command.action).inline_bytes(binding)));
    } else {
      addresses.push_back(binding.memory == nullptr ? nullptr : binding.memory->host_address() + binding.offset);
    }
  }
  return addresses;
}

/// Independent dispatches, gathered to run as one parallel loop.
class Wave {
 public:
  explicit Wave(ThreadPool& pool) : pool_(pool) {}

  void add(const backend::Dispatch& dispatch, std::vector<void*> addresses) {
    const std::uint64_t groups = dispatch.grid.group_count();
    const std::uint64_t parts = pool_.parts_for(groups);
    for (std::uint64_t part = 0; part < parts; ++part) {
      tasks_.push_back({&dispatch, addresses_.size(), groups * part / parts, groups * (part + 1) / parts});
    }
    addresses_.push_back(std::move(addresses));
  }

  void run() {
    pool_.parallel_for(static_cast<std::uint32_t>(tasks_.size()), [this](std::uint32_t index) {
      const Task& task = tasks_[index];
      const backend::Grid& grid = task.dispatch->grid;
      const KernelLaunch launch{addresses_[task.addresses], task.dispatch->threadgroup_bytes, grid.threads,
                                grid.group_size, grid.groups};
      static_cast<const Kernel*>(task.dispatch->kernel)->code().run(launch, task.first_group, task.end_group);
    });
    tasks_.clear();
    addresses_.clear();
  }

 private:
  struct Task {
    const backend::Dispatch* dispatch;
    std::size_t addresses;
    std::uint64_t first_group;
    std::uint64_t end_group;
  };

  ThreadPool& pool_;
  std::vector<Task> tasks_;
  std::vector<std::vector<void*>> addresses_;
};

/// Calls `move(offset, size)` over `size` bytes, on several threads if there are enough to pay for waking them.
template <class Move>
void for_byte_ranges(std::size_t size, ThreadPool& pool, const Move& move) {
  constexpr std::size_t parallel_size = 1 << 20;
  if (size < parallel_size) return move(0, size);
  pool.parallel_ranges(static_cast<std::int64_t>(size),
                       [&](std::size_t begin, std::size_t end) { move(begin, end - begin); });
}

}  // namespace

void execute(std::span<const Command> commands, ThreadPool& pool) {
  Wave wave(pool);
  std::size_t wave_start = 0;
  for (std::size_t index = 0; index < commands.size(); ++index) {
    const Command& command = commands[index];
    if (!command.after.empty() && command.after.front() >= wave_start) {
      wave.run();
      wave_start = index;
    }
    std::vector<void*> addresses = addresses_of(command);
    const auto bytes = [&](std::size_t binding) { return static_cast<std::byte*>(addresses[binding]); };
    std::visit(Overloaded{
                   [&](const backend::Dispatch& dispatch) { wave.add(dispatch, std::move(addresses)); },
                   [&](const backend::Copy&) {
                     for_byte_ranges(command.bindings[0].size, pool, [&](std::size_t offset, std::size_t size) {
                       std::memcpy(bytes(1) + offset, bytes(0) + offset, size);
                     });
                   },
                   [&](const backend::Fill& fill) {
                     for_byte_ranges(command.bindings[0].size, pool, [&](std::size_t offset, std::size_t size) {
                       std::memset(bytes(0) + offset, fill.byte, size);
                     });
                   },
                   [&](const backend::Native& native) { native.run(NativeContext{{addresses}, pool}); },
               },
               command.action);
  }
  wave.run();
}

}  // namespace anymetal::cpu
