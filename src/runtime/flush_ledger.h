#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "anymetal/check.h"
#include "runtime/history.h"
#include "support/range_map.h"

namespace anymetal::runtime {

/// Finds the flushes and invalidations that Managed memory lacks, where it has waived coherence. It works the same on
/// a device that has only one copy. Ranges are offsets in the allocation, and the device's lock guards it.
class FlushLedger {
 public:
  /// `name` is what messages call the buffer.
  FlushLedger(std::string name, std::string label, std::size_t size)
      : name_(std::move(name)), label_(std::move(label)), size_(size) {}

  /// The host sees the allocation at `host`, from now on.
  void note_mapping(std::byte* host, bool is_second_copy);
  /// The runtime itself has changed these bytes for the host.
  void note_marking(Range range);
  void note_command_writes(Range range);
  void note_flush_or_invalidation(Range range);

  /// About the first byte that the host has changed since it was last flushed or invalidated.
  std::optional<Finding> find_unflushed(Range range);

  /// The host may read these bytes. That becomes a suspicion if commands wrote some, and no mapping has been flushed or
  /// invalidated since. Returns whether it is a new one.
  bool note_look(Range range);
  /// Unless a flush or an invalidation has dispelled it.
  std::optional<Finding> take_suspicion();

 private:
  std::string name_;
  std::string label_;
  std::size_t size_;
  std::byte* host_ = nullptr;
  bool is_second_copy_ = false;
  std::vector<std::byte> agreed_;
  RangeMap<bool> written_;  // By commands, since the two copies agreed.
  bool has_unseen_writes_ = false;
  std::optional<Finding> suspicion_;
};

}  // namespace anymetal::runtime
