#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/cpu/fiber.h"
#include "msl/stdlib/cpu_abi.h"

namespace anymetal::cpu {

/// Runs the threads of one threadgroup at a time as fibers, on one thread of the host.
///
/// A SIMD group runs until each of its lanes waits or is done. The lanes that are furthest behind in the program then
/// do their SIMD-group operation and go on. Once only a threadgroup barrier holds any lane, the next SIMD group has its
/// turn; so by the time a SIMD group's turn comes again, all others have reached the barrier or returned.
class LaneScheduler {
 public:
  /// Is told where threads meet. It must not throw.
  class Observer {
   public:
    /// Must call `operation(simdgroup, active)`.
    virtual void resolve(abi::Lane* simdgroup, std::uint32_t active, abi::Resolve operation) = 0;
    /// All threads that have not returned are at a barrier, or have yet to start.
    virtual void leave_barrier() = 0;

   protected:
    ~Observer() = default;
  };

  /// `stack_block` is that of each Fiber.
  explicit LaneScheduler(std::size_t stack_block = 0) : stack_block_(stack_block) {}

  /// Throws DeviceError or OutOfMemoryError, and can be used again afterwards.
  void run(abi::RunLane kernel, const abi::Launch& launch, const abi::Group& group, Observer* observer = nullptr);

 private:
  static constexpr unsigned max_lanes = 1024;
  static constexpr unsigned no_lane = max_lanes;

  enum class Failure : std::uint8_t { None, PathTooDeep, LanesDisagree, NoMemory };

  static void wait(abi::Lane* lane, abi::Wait reason);
  static void fiber_main(void* scheduler);

  unsigned pick_lane();
  void release_earliest_lanes();
  Fiber& fiber_for(unsigned lane);
  void switch_to(Fiber& next);

  std::size_t stack_block_;
  Observer* observer_ = nullptr;
  abi::RunLane kernel_ = nullptr;
  const abi::Launch* launch_ = nullptr;
  const abi::Group* group_ = nullptr;
  std::vector<abi::Lane> lanes_;
  std::array<Fiber*, max_lanes> fiber_of_{};  ///< Null for a lane that has not started.

  // Sets of lanes are masks. The last two are about the SIMD group whose turn it is.
  std::array<std::uint32_t, max_lanes / abi::simd_width> at_barrier_{};
  std::uint32_t ready_ = 0;
  std::uint32_t at_operation_ = 0;
  unsigned simdgroup_ = 0;
  unsigned simdgroups_ = 0;
  unsigned unfinished_ = 0;
  unsigned lane_to_start_ = 0;
  Failure failure_ = Failure::None;

  Fiber host_;
  Fiber* running_ = &host_;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::vector<Fiber*> idle_;
};

}  // namespace anymetal::cpu
