#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "anymetal/check.h"
#include "backend/cpu/checker/region.h"
#include "backend/cpu/checker/shadow.h"

namespace anymetal::cpu {

/// What the checker saw, before its sites are turned into lines.
struct Fault {
  /// Why two accesses are not ordered.
  enum class Gap : std::uint8_t { None, OtherGroup, OtherSimdgroup, SameSimdgroup, BarrierLacksFlag };

  struct Party {
    Role role = Role::Read;
    Stamp stamp;
  };

  Finding::Kind kind;
  Party party;
  Party earlier = {};  ///< Of a conflict, or at another barrier.
  Region region = {};  ///< Nameless for an address that belongs to none.
  std::int64_t offset = 0;
  std::size_t size = 0;  ///< Of the access, or the alignment that it lacks.
  Gap gap = Gap::None;
  bool ended_thread = false;
  std::uint64_t count = 1;
};

/// Keeps the first fault of each kind at each pair of sites, and counts the rest.
class Faults {
 public:
  void add(const Fault& fault) {
    const auto [entry, is_new] = positions_.try_emplace(
        Key(fault.kind, fault.party.stamp.site, fault.earlier.stamp.site, fault.region.name.data()), faults_.size());
    if (is_new) return faults_.push_back(fault);
    Fault& first = faults_[entry->second];
    first.count += fault.count;
    first.ended_thread = first.ended_thread || fault.ended_thread;
  }

  /// In the order in which they were found.
  const std::vector<Fault>& all() const { return faults_; }

 private:
  using Key = std::tuple<Finding::Kind, std::uint32_t, std::uint32_t, const void*>;

  std::map<Key, std::size_t> positions_;
  std::vector<Fault> faults_;
};

}  // namespace anymetal::cpu
