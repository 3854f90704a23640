#pragma once

#include <array>
#include <csetjmp>
#include <deque>
#include <exception>
#include <optional>

#include "backend/cpu/checker/launch_memory.h"
#include "backend/cpu/checker/race_detector.h"
#include "backend/cpu/checker/sites.h"
#include "backend/cpu/lane_scheduler.h"

namespace anymetal::cpu {

/// Runs some groups of a checked launch on the calling thread, and judges all that they do.
class Watcher final : abi::Checker, LaneScheduler::Observer {
 public:
  struct Job {
    const KernelInfo& info;
    abi::RunLane code;
    const Image& image;
    Sites& sites;
    const LaunchMemory& memory;
    std::span<const std::uint32_t> threadgroup_bytes;
    backend::Grid grid;
  };

  explicit Watcher(const Job& job);

  /// Throws as LaneScheduler::run does.
  void run(std::uint64_t first_group, std::uint64_t end_group);
  /// Takes over what the other has found, and finds the races between the groups of the two.
  void absorb(Watcher& other);
  const Faults& faults() const { return faults_; }

 private:
  /// What the entry point reads.
  struct Arguments {
    abi::CheckedLaunch launch;
    std::array<void*, 31> buffers;
    std::array<void*, 31> threadgroup;
    std::optional<abi::Group> group;
  };
  struct LaneState {
    std::jmp_buf* exit = nullptr;
    std::uint32_t invalid_reads = 0;
    unsigned memory_flags = 0;           ///< Of the `simdgroup_barrier` at which it waits.
    std::optional<abi::Stop> stop = {};  ///< None at a SIMD-group function.
  };
  struct KnownSite {
    std::uint64_t hash = 0;
    std::uint32_t number = 0;
  };

  static void run_lane(const abi::Launch* launch, const abi::Group* group, abi::Lane* lane);
  /// Runs one of the kernel's calls, and ends its thread unless that returns true.
  template <class Call>
  static void serve(abi::Checker* checker, const Call& call);

  bool on_touch(abi::Touch kind, std::uintptr_t address, std::size_t size, const abi::Frame* frame);
  bool on_invalid(const Region* region, Role role, std::uintptr_t address, std::size_t size, const abi::Frame* frame);
  void on_misaligned(std::uintptr_t address, std::size_t alignment, const abi::Frame* frame);
  void on_stop(abi::Stop kind, unsigned memory_flags, const abi::Frame* frame);
  void* on_place(const abi::ThreadgroupVariable& variable);
  void resolve(abi::Lane* simdgroup, std::uint32_t active, abi::Resolve operation) override;
  void leave_barrier() override;

  void* add_threadgroup_memory(Region region);
  const Region* region_at(std::uintptr_t address, std::size_t size, bool writes) const;
  bool is_the_kernels_own(std::uintptr_t address, std::size_t size, bool writes) const;
  Stamp stamp_at(const abi::Frame* frame);

  const Job& job_;
  Arguments arguments_{};
  std::vector<Window> windows_;
  std::deque<Region> regions_;
  std::vector<const Region*> in_windows_;
  std::vector<std::pair<const void*, void*>> variables_;  // Their identities and addresses.
  std::array<KnownSite, 1024> known_sites_;
  std::array<LaneState, 1024> lanes_;
  Faults faults_;
  RaceDetector races_{faults_};

  std::uint32_t group_ = 0;  // As in a Stamp.
  Stamp first_at_barrier_;
  unsigned barrier_flags_ = 0;
  bool is_resolving_ = false;
  bool has_given_up_ = false;
  std::exception_ptr failure_;
};

}  // namespace anymetal::cpu
