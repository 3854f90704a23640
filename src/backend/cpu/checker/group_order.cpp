#include "backend/cpu/checker/group_order.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace anymetal::cpu {
namespace {

std::array<bool, 3> fences_of(unsigned memory_flags) {
  return {true, (memory_flags & abi::orders_device) != 0, (memory_flags & abi::orders_threadgroup) != 0};
}

}  // namespace

void GroupOrder::start_group(unsigned threads) {
  threads_ = threads;
  now_ = 0;
  whole_group_ = {};
  for (Simdgroup& simdgroup : simdgroups_) {
    simdgroup.whole = {};
    simdgroup.has_parted = false;
  }
}

void GroupOrder::pass_threadgroup_barrier(unsigned memory_flags) {
  ++now_;
  const std::array fences = fences_of(memory_flags);
  for (std::size_t level = 0; level < fences.size(); ++level) {
    if (fences[level]) whole_group_[level] = now_;
  }
}

void GroupOrder::meet(unsigned simdgroup, std::uint32_t lanes, unsigned memory_flags) {
  ++now_;
  Simdgroup& met = simdgroups_[simdgroup];
  const bool is_whole =
      std::cmp_equal(std::popcount(lanes), std::min(abi::simd_width, threads_ - simdgroup * abi::simd_width));
  if (!is_whole && !std::exchange(met.has_parted, true)) {
    if (!met.clocks) met.clocks = std::make_unique<VectorClocks>();
    *met.clocks = {};
  }
  const std::array fences = fences_of(memory_flags);
  for (std::size_t level = 0; level < fences.size(); ++level) {
    if (!fences[level]) continue;
    if (is_whole) {
      met.whole[level] = now_;
      continue;
    }
    auto& clocks = (*met.clocks)[level];
    LaneTimes joined{};
    for (std::uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
      const int lane = std::countr_zero(rest);
      for (std::size_t i = 0; i < joined.size(); ++i) joined[i] = std::max(joined[i], clocks[lane][i]);
      joined[lane] = now_;
    }
    for (std::uint32_t rest = lanes; rest != 0; rest &= rest - 1) clocks[std::countr_zero(rest)] = joined;
  }
}

}  // namespace anymetal::cpu
