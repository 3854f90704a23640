#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "backend/command.h"
#include "check/suppressions.h"
#include "runtime/allocation.h"
#include "support/range_map.h"

namespace anymetal::runtime {

/// Finds the hazards that have no barrier, where the user orders the commands.
class BarrierCheck {
 public:
  explicit BarrierCheck(const check::Suppressions& suppressions) : suppressions_(suppressions) {}

  /// The command has its memory, and there is an allocation or null for each binding. Throws CheckError, and then
  /// leaves the command out.
  void add(const backend::Command& command, std::span<const std::shared_ptr<Allocation>> allocations,
           std::uint64_t batch = 1);
  void barrier() { segments_ = {}; }
  /// Later commands follow those of this batch and the ones before it.
  void order_after(std::uint64_t batch) { ordered_ = std::max(ordered_, batch); }

 private:
  struct Party {
    std::string_view command;
    std::string_view binding;
    std::weak_ptr<Allocation> allocation;
    std::uint64_t batch = 0;
    bool writes = false;
  };
  struct Segment {
    Party writer;
    Party reader;
  };

  void judge(const Party& earlier, const Party& later, std::uint64_t offset) const;

  const check::Suppressions& suppressions_;
  RangeMap<Segment> segments_;
  std::uint64_t ordered_ = 0;
};

}  // namespace anymetal::runtime
