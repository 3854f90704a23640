#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "msl/stdlib/check_abi.h"

namespace anymetal::cpu {

/// One access to up to four bytes.
struct Stamp {
  std::uint32_t group = 0;  ///< Its number plus one, or 0 for no access.
  std::uint32_t time = 0;
  std::uint32_t site : 20 = 0;
  std::uint32_t lane : 10 = 0;
  std::uint32_t in_matrix : 1 = 0;
  std::uint32_t is_outdated : 1 = 0;  ///< A read of a value that has been replaced since.
  std::uint32_t value = 0;            ///< What a write left.

  explicit operator bool() const { return group != 0; }
  unsigned simdgroup() const { return lane / abi::simd_width; }
};

/// What must lie between two accesses. A write cannot change what was read before any barrier, but only a barrier with
/// the right flag shows a write to other threads.
enum class Fence : std::uint8_t { Execution, Device, Threadgroup };

/// Happens-before among the threads of the group that is running. Nothing orders two groups.
class GroupOrder {
 public:
  void start_group(unsigned threads);
  std::uint32_t now() const { return now_; }

  void pass_threadgroup_barrier(unsigned memory_flags);
  /// Some lanes pass a `simdgroup_barrier` together, or with no flags, any SIMD-group function.
  void meet(unsigned simdgroup, std::uint32_t lanes, unsigned memory_flags);

  /// `later` is happening now.
  bool orders(const Stamp& earlier, const Stamp& later, Fence fence) const {
    if (earlier.group != later.group) return false;
    const auto level = static_cast<std::size_t>(fence);
    if (earlier.lane == later.lane || earlier.time < whole_group_[level]) return true;
    if (earlier.simdgroup() != later.simdgroup()) return false;
    const Simdgroup& simdgroup = simdgroups_[later.simdgroup()];
    // Matrix loads and stores are the whole SIMD group's, so they keep their program order.
    if (earlier.time < simdgroup.whole[level] || (earlier.in_matrix != 0 && later.in_matrix != 0)) return true;
    return simdgroup.has_parted &&
           earlier.time < (*simdgroup.clocks)[level][later.lane % abi::simd_width][earlier.lane % abi::simd_width];
  }

  /// Whether a threadgroup barrier followed the access, whatever its flags.
  bool has_barrier_since(const Stamp& earlier) const { return earlier.time < whole_group_[0]; }

 private:
  // Each time says that what came before it is ordered. There is one for each Fence.
  using Times = std::array<std::uint32_t, 3>;
  using LaneTimes = std::array<std::uint32_t, abi::simd_width>;
  using VectorClocks = std::array<std::array<LaneTimes, abi::simd_width>, 3>;

  struct Simdgroup {
    Times whole{};
    /// What each lane knows of each other. They count only once a part of the lanes has met.
    std::unique_ptr<VectorClocks> clocks;
    bool has_parted = false;
  };

  unsigned threads_ = 0;
  std::uint32_t now_ = 0;
  Times whole_group_{};
  std::array<Simdgroup, 32> simdgroups_;
};

}  // namespace anymetal::cpu
