#include "backend/cpu/lane_scheduler.h"

#include <algorithm>
#include <bit>
#include <compare>
#include <utility>

#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal::cpu {
namespace {

constexpr unsigned width = abi::simd_width;

std::strong_ordering compare_paths(const abi::Lane& a, const abi::Lane& b) {
  return std::lexicographical_compare_three_way(a.path, a.path + a.depth + 1, b.path, b.path + b.depth + 1);
}

}  // namespace

void LaneScheduler::run(abi::RunLane kernel, const abi::Launch& launch, const abi::Group& group, Observer* observer) {
  const unsigned count = group.size[0] * group.size[1] * group.size[2];
  if (count == 0) return;
  while (lanes_.size() < count) {
    lanes_.push_back({.wait = wait, .scheduler = this, .index = static_cast<unsigned>(lanes_.size())});
  }
  fibers_.reserve(count);
  idle_.reserve(count);
  observer_ = observer;
  kernel_ = kernel;
  launch_ = &launch;
  group_ = &group;
  unfinished_ = count;
  std::fill_n(fiber_of_.begin(), count, nullptr);

  // All lanes begin as if at a barrier.
  simdgroups_ = ceil_div(count, width);
  std::fill_n(at_barrier_.begin(), simdgroups_, ~0U);
  at_barrier_[simdgroups_ - 1] >>= simdgroups_ * width - count;
  simdgroup_ = simdgroups_ - 1;
  ready_ = at_operation_ = 0;

  switch_to(fiber_for(pick_lane()));

  const Failure failure = std::exchange(failure_, Failure::None);
  if (failure == Failure::None) return;
  idle_.clear();
  fibers_.clear();  // Some have stopped in the middle of the kernel.
  if (failure == Failure::NoMemory) fail<OutOfMemoryError>("no memory for the stacks of a group of {} threads", count);
  if (failure == Failure::PathTooDeep) {
    fail<DeviceError>("calls, branches and loops around a SIMD-group function are nested more than {} deep",
                      abi::Lane::max_depth);
  }
  throw DeviceError("the lanes of a SIMD group parted in a way that the translator did not see");
}

void LaneScheduler::fiber_main(void* scheduler) {
  auto& self = *static_cast<LaneScheduler*>(scheduler);
  while (true) {
    abi::Lane& lane = self.lanes_[self.lane_to_start_];
    lane.depth = 0;
    lane.path[0] = 0;
    self.kernel_(self.launch_, self.group_, &lane);
    --self.unfinished_;
    // If the next lane has not started, it takes this very fiber, and there is no switch.
    self.idle_.push_back(self.running_);
    self.switch_to(self.fiber_for(self.pick_lane()));
  }
}

void LaneScheduler::wait(abi::Lane* lane, abi::Wait reason) {
  auto& self = *static_cast<LaneScheduler*>(lane->scheduler);
  if (reason == abi::Wait::PathTooDeep) {
    self.failure_ = Failure::PathTooDeep;
    return self.switch_to(self.host_);
  }
  (reason == abi::Wait::Simdgroup ? self.at_operation_ : self.at_barrier_[self.simdgroup_]) |= 1U
                                                                                               << lane->index % width;
  self.switch_to(self.fiber_for(self.pick_lane()));
}

inline unsigned LaneScheduler::pick_lane() {
  while (ready_ == 0) {
    if (unfinished_ == 0 || failure_ != Failure::None) return no_lane;
    if (at_operation_ != 0) {
      release_earliest_lanes();
    } else {
      simdgroup_ = simdgroup_ + 1 == simdgroups_ ? 0 : simdgroup_ + 1;
      if (simdgroup_ == 0 && observer_ != nullptr) observer_->leave_barrier();
      ready_ = std::exchange(at_barrier_[simdgroup_], 0);
    }
  }
  const auto lane = static_cast<unsigned>(std::countr_zero(ready_));
  ready_ &= ready_ - 1;
  return simdgroup_ * width + lane;
}

void LaneScheduler::release_earliest_lanes() {
  abi::Lane* simdgroup = &lanes_[std::size_t{simdgroup_} * width];
  const abi::Lane* earliest = &simdgroup[std::countr_zero(at_operation_)];
  std::uint32_t active = 0;
  for (std::uint32_t rest = at_operation_; rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    const std::strong_ordering order = compare_paths(simdgroup[lane], *earliest);
    if (std::is_gt(order)) continue;
    if (std::is_lt(order)) {
      earliest = &simdgroup[lane];
      active = 0;
    }
    if (simdgroup[lane].resolve != earliest->resolve) {
      failure_ = Failure::LanesDisagree;
      return;
    }
    active |= 1U << lane;
  }
  observer_ == nullptr ? earliest->resolve(simdgroup, active)
                       : observer_->resolve(simdgroup, active, earliest->resolve);
  at_operation_ &= ~active;
  ready_ = active;
}

inline Fiber& LaneScheduler::fiber_for(unsigned lane) {
  if (lane == no_lane) return host_;
  Fiber*& fiber = fiber_of_[lane];
  if (fiber != nullptr) return *fiber;
  lane_to_start_ = lane;
  if (!idle_.empty()) {
    fiber = idle_.back();
    idle_.pop_back();
    return *fiber;
  }
  // No exception may unwind through the kernel's frames.
  try {
    fiber = fibers_.emplace_back(std::make_unique<Fiber>(fiber_main, this, stack_block_)).get();
  } catch (const std::exception&) {
    failure_ = Failure::NoMemory;
    return host_;
  }
  return *fiber;
}

inline void LaneScheduler::switch_to(Fiber& next) {
  if (&next != running_) std::exchange(running_, &next)->switch_to(next);
}

}  // namespace anymetal::cpu
