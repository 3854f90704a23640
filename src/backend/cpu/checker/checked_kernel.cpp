#include "backend/cpu/checker/checked_kernel.h"

#include <algorithm>

#include "backend/cpu/checker/explain.h"
#include "backend/cpu/checker/watcher.h"

namespace anymetal::cpu {
namespace {

/// A small launch runs on one thread, so that its report is the same on every machine. Each further thread costs
/// address space, and shadow memory for what it shares with the others.
std::uint32_t watchers_for(const backend::Grid& grid, const ThreadPool& pool) {
  constexpr std::uint64_t threads_for_each = 1U << 15;
  constexpr unsigned most_watchers = 32;
  const std::uint64_t wanted = grid.group_count() * grid.threads_per_group() / threads_for_each;
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(wanted, 1, std::min(pool.threads(), most_watchers)));
}

}  // namespace

CheckedKernel::CheckedKernel(const CompiledKernel& code, std::string library, std::shared_ptr<const msl::Module> module,
                             const KernelInfo& info)
    : code_(code.lane_entry()),
      library_(std::move(library)),
      module_(std::move(module)),
      info_(info),
      image_(reinterpret_cast<const void*>(code_)),
      sites_(image_, library_, *module_) {}

std::vector<Finding> CheckedKernel::run(const backend::Command& command, const backend::Grid& grid, ThreadPool& pool) {
  const LaunchMemory memory(info_, command);
  const Watcher::Job job{
      info_, code_, image_, sites_, memory, std::get<backend::Dispatch>(command.action).threadgroup_bytes, grid};
  const std::uint32_t count = watchers_for(grid, pool);
  std::vector<std::unique_ptr<Watcher>> watchers(count);
  pool.parallel_for(count, [&](std::uint32_t part) {
    watchers[part] = std::make_unique<Watcher>(job);
    watchers[part]->run(grid.group_count() * part / count, grid.group_count() * (part + 1) / count);
  });
  memory.write_back();
  for (std::uint32_t part = 1; part < count; ++part) watchers.front()->absorb(*watchers[part]);
  return explain(watchers.front()->faults(), job);
}

}  // namespace anymetal::cpu
