#pragma once

#include <bitset>
#include <span>
#include <unordered_map>

#include "backend/cpu/checker/faults.h"

namespace anymetal::cpu {

/// Finds races, and reads of threadgroup memory that nothing wrote, among the groups that one host thread runs.
class RaceDetector {
 public:
  struct Access {
    const Region* region = nullptr;
    std::uintptr_t address = 0;  ///< Inside the region.
    std::size_t size = 0;
    Role role = Role::Read;
    Stamp stamp;
    bool needs_value = false;
  };

  explicit RaceDetector(Faults& faults) : faults_(faults) {}

  void start_group(unsigned threads);
  /// Changes need a `settle` first.
  GroupOrder& order() { return order_; }
  /// A thread of the group was stopped, so memory that it would have written is no news.
  void excuse_unwritten_memory() { excuses_unwritten_ = true; }

  /// The access is about to happen.
  void see(const Access& access);
  /// Judges the last write, which must have happened by now: that takes its value.
  void settle();

  /// Finds the races between this one's groups and the other's, and takes over what it remembers.
  void absorb(RaceDetector& other, std::span<const Region> regions);

 private:
  using Slot = ShadowPage::Slot;
  using Stamps = std::array<Stamp, 2>;

  /// One cell of an access.
  struct Cell {
    const Region& region;
    ShadowPage& page;
    std::uintptr_t identity;
    Fault::Party party;

    std::size_t offset() const { return identity % ShadowPage::size; }
  };

  void judge(const Access& access);
  void judge(const Cell& cell);
  void judge_read(const Cell& cell);
  void judge_write(const Cell& cell);
  void judge_against(const Cell& cell, Role role, bool only_outdated = false);
  void remember(const Cell& cell);
  void absorb(ShadowPage& page, const ShadowPage& theirs, std::uintptr_t start, std::span<const Region> regions);

  static Stamps stamps_of(const Cell& cell, Role role);
  bool is_unordered(const Cell& cell, Role role, const Stamp& earlier) const;
  void report(Finding::Kind kind, const Cell& cell, const Fault::Party& earlier);

  Faults& faults_;
  GroupOrder order_;
  Shadow shadow_;
  Access unsettled_;
  /// The threads of this group that wrote a cell's value, where more than one did.
  std::unordered_map<std::uintptr_t, std::bitset<1024>> equal_writers_;
  bool excuses_unwritten_ = false;
  bool is_absorbing_ = false;
  bool has_reported_ = false;  // For this access, whose other cells would repeat it.
};

}  // namespace anymetal::cpu
