#include "backend/cuda/shared_memory.h"

#include <algorithm>
#include <vector>

#include "anymetal/planner.h"
#include "support/arithmetic.h"

namespace anymetal::cuda {
namespace {

SharedMemoryLayout plan(std::span<const std::uint32_t> sizes) {
  std::vector<StorageRequest> requests;
  requests.reserve(sizes.size());
  for (const std::uint32_t size : sizes) {
    // MSL keeps every parameter alive for the whole kernel.
    requests.push_back(
        {.scope = MemoryScope::get("shared.dyn"), .size = size, .alignment = 16, .lifetime = {0, size > 0 ? 1 : 0}});
  }
  const StoragePlan packed = plan_storage(requests);
  SharedMemoryLayout layout;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const StoragePlan::Placement& placement = packed.placements[i];
    // A parameter that was given no memory points past the end of any, so using it faults instead of aliasing another.
    constexpr std::uint32_t out_of_range = 1 << 20;
    layout.offsets[i] = placement.block ? static_cast<std::uint32_t>(placement.offset) : out_of_range;
  }
  for (const StoragePlan::Total& total : packed.totals) layout.bytes += static_cast<std::uint32_t>(total.size);
  return layout;
}

}  // namespace

SharedMemoryLayout plan_shared_memory(std::span<const std::uint32_t> sizes) {
  // Planning takes longer than a launch, and a program has few patterns of sizes.
  struct Known {
    std::array<std::uint32_t, max_threadgroup_parameters> sizes;
    SharedMemoryLayout layout;
  };
  thread_local std::array<Known, 16> known{};
  thread_local std::size_t count = 0;

  Known wanted{};
  std::ranges::transform(sizes, wanted.sizes.begin(), [](std::uint32_t size) { return round_up(size, 16); });
  for (const Known& each : std::span(known).first(std::min(count, known.size()))) {
    if (each.sizes == wanted.sizes) return each.layout;
  }
  wanted.layout = plan(wanted.sizes);
  known[count++ % known.size()] = wanted;
  return wanted.layout;
}

}  // namespace anymetal::cuda
