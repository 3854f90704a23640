#include "backend/cpu/checker/race_detector.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace anymetal::cpu {
namespace {

std::uintptr_t identity_of(const RaceDetector::Access& access) {
  return access.region->identity + (access.address - access.region->begin);
}

/// Of two accesses that are not ordered. A later one that is close to the first is as far from the second.
int distance(const Stamp& a, const Stamp& b) {
  if (a.group != b.group) return 3;
  return a.simdgroup() != b.simdgroup() ? 2 : 1;
}

}  // namespace

void RaceDetector::start_group(unsigned threads) {
  order_.start_group(threads);
  if (!equal_writers_.empty()) equal_writers_.clear();
  excuses_unwritten_ = false;
}

void RaceDetector::see(const Access& access) {
  if (unsettled_.region != nullptr) {
    // g++ announces the target of a copy before its source, so a read does not show that the write has happened.
    const std::uintptr_t written = identity_of(unsettled_);
    const std::uintptr_t touched = identity_of(access);
    if (is_write(access.role) || (touched < written + unsettled_.size && written < touched + access.size)) settle();
  }
  if (access.role != Role::Write) return judge(access);
  unsettled_ = access;
}

void RaceDetector::settle() {
  if (unsettled_.region != nullptr) judge(std::exchange(unsettled_, {}));
}

void RaceDetector::judge(const Access& access) {
  const Region& region = *access.region;
  const std::uintptr_t identity = identity_of(access);
  has_reported_ = false;
  bool looks_for_value = access.needs_value && region.is_threadgroup && !excuses_unwritten_;
  for (std::size_t done = 0; done < access.size;) {
    Cell cell{region, shadow_.page_of(identity + done), identity + done, {access.role, access.stamp}};
    cell.page.fit(identity | access.size);
    if (access.role == Role::Write) {
      std::memcpy(&cell.party.stamp.value, reinterpret_cast<const void*>(access.address + done), cell.page.cell_size());
    }
    // Nothing need write padding, but no access starts in it.
    const bool is_data = done == 0 || region.filling.is_data(cell.identity - region.identity);
    if (looks_for_value && is_data && !stamps_of(cell, Role::Write)[0] && !stamps_of(cell, Role::AtomicWrite)[0]) {
      faults_.add({.kind = Finding::Kind::Uninitialized,
                   .party = cell.party,
                   .region = region,
                   .offset = static_cast<std::int64_t>(cell.identity - region.identity),
                   .size = access.size});
      looks_for_value = false;
    }
    judge(cell);
    done += cell.page.cell_size();
  }
}

void RaceDetector::judge(const Cell& cell) {
  switch (cell.party.role) {
    case Role::Write:
      judge_write(cell);
      break;
    case Role::AtomicWrite:
      judge_against(cell, Role::Write);
      judge_against(cell, Role::Read);
      break;
    case Role::Read:
      judge_read(cell);
      judge_against(cell, Role::AtomicWrite);
      break;
    case Role::AtomicRead:
      judge_read(cell);
      break;
  }
  remember(cell);
}

void RaceDetector::judge_read(const Cell& cell) {
  if (!cell.page.has(Role::Write)) return;
  const auto [latest, other] = stamps_of(cell, Role::Write);
  if (other && other.value == latest.value) {
    // Whoever is sure to see one of the equal writes reads the same, whenever the others land.
    if (!is_unordered(cell, Role::Write, latest) || !is_unordered(cell, Role::Write, other)) return;
    const auto writers = equal_writers_.find(cell.identity);
    if (writers != equal_writers_.end() && writers->second.test(cell.party.stamp.lane)) return;
  }
  judge_against(cell, Role::Write);
}

void RaceDetector::judge_write(const Cell& cell) {
  const Stamp& stamp = cell.party.stamp;
  const Stamps writes = stamps_of(cell, Role::Write);
  const Stamp* equal = nullptr;
  for (const Stamp& earlier : writes) {
    if (!is_unordered(cell, Role::Write, earlier)) continue;
    if (earlier.value != stamp.value) report(Finding::Kind::Race, cell, {Role::Write, earlier});
    if (earlier.value == stamp.value && equal == nullptr) equal = &earlier;
  }
  judge_against(cell, Role::AtomicWrite);
  const bool keeps_value = writes[0] && writes[0].value == stamp.value;
  for (const Role role : {Role::Read, Role::AtomicRead}) {
    if (!cell.page.has(role)) continue;
    judge_against(cell, role, /*only_outdated=*/keeps_value && equal != nullptr);
    if (keeps_value) continue;
    for (const Slot slot : {Slot::Latest, Slot::Other}) {
      Stamp read = cell.page.get(role, slot, cell.offset());
      read.is_outdated = 1;
      cell.page.set(role, slot, cell.offset(), read);
    }
  }
  if (equal == nullptr) return;
  if (!has_reported_) {
    report(Finding::Kind::EqualWrites, cell, {Role::Write, *equal});
    has_reported_ = false;
  }
  if (is_absorbing_) return;
  std::bitset<1024>& writers = equal_writers_[cell.identity];
  if (!writes[1] || writes[1].value != stamp.value) writers.reset();
  if (writes[0].group == stamp.group) writers.set(writes[0].lane);
  writers.set(stamp.lane);
}

void RaceDetector::judge_against(const Cell& cell, Role role, bool only_outdated) {
  if (!cell.page.has(role)) return;
  for (const Stamp& earlier : stamps_of(cell, role)) {
    if (only_outdated && earlier.is_outdated == 0) continue;
    if (is_unordered(cell, role, earlier)) return report(Finding::Kind::Race, cell, {role, earlier});
  }
}

void RaceDetector::remember(const Cell& cell) {
  const auto& [role, stamp] = cell.party;
  Stamp farthest;
  Stamp replaced;  // A later write of the new value still races with this one.
  for (const Stamp& earlier : stamps_of(cell, role)) {
    if (is_unordered(cell, role, earlier)) {
      if (!farthest || distance(earlier, stamp) >= distance(farthest, stamp)) farthest = earlier;
    } else if (role == Role::Write && !replaced && stamp.in_matrix == 0 && earlier.value != stamp.value) {
      replaced = earlier;
    }
  }
  cell.page.set(role, Slot::Latest, cell.offset(), stamp);
  cell.page.set(role, Slot::Other, cell.offset(), farthest ? farthest : replaced);
}

RaceDetector::Stamps RaceDetector::stamps_of(const Cell& cell, Role role) {
  Stamps stamps{cell.page.get(role, Slot::Latest, cell.offset()), cell.page.get(role, Slot::Other, cell.offset())};
  // Each group has threadgroup memory of its own, though at the same addresses.
  if (cell.region.is_threadgroup && stamps[0].group != cell.party.stamp.group) return {};
  return stamps;
}

bool RaceDetector::is_unordered(const Cell& cell, Role role, const Stamp& earlier) const {
  if (!earlier) return false;
  if (is_absorbing_) return earlier.group != cell.party.stamp.group;
  const Fence memory = cell.region.is_threadgroup ? Fence::Threadgroup : Fence::Device;
  return !order_.orders(earlier, cell.party.stamp, is_write(role) ? memory : Fence::Execution);
}

void RaceDetector::report(Finding::Kind kind, const Cell& cell, const Fault::Party& earlier) {
  using Gap = Fault::Gap;
  const Stamp& stamp = cell.party.stamp;
  Gap gap = earlier.stamp.simdgroup() == stamp.simdgroup() ? Gap::SameSimdgroup : Gap::OtherSimdgroup;
  if (order_.has_barrier_since(earlier.stamp)) gap = Gap::BarrierLacksFlag;
  if (earlier.stamp.group != stamp.group) gap = Gap::OtherGroup;
  faults_.add({.kind = kind,
               .party = cell.party,
               .earlier = earlier,
               .region = cell.region,
               .offset = static_cast<std::int64_t>(cell.identity - cell.region.identity),
               .gap = gap,
               .count = std::exchange(has_reported_, true) ? 0U : 1U});
}

void RaceDetector::absorb(RaceDetector& other, std::span<const Region> regions) {
  is_absorbing_ = true;
  equal_writers_.clear();
  for (auto& [start, theirs] : other.shadow_.pages()) {
    const auto [ours, is_new] = shadow_.pages().try_emplace(start, std::move(theirs));
    if (is_new) continue;
    // NOLINTBEGIN(bugprone-use-after-move): try_emplace moves only what it inserts.
    ours->second.fit(theirs.cell_size());
    theirs.fit(ours->second.cell_size());
    absorb(ours->second, theirs, start, regions);
    // NOLINTEND(bugprone-use-after-move)
  }
}

void RaceDetector::absorb(ShadowPage& page, const ShadowPage& theirs, std::uintptr_t start,
                          std::span<const Region> regions) {
  for (std::size_t offset = 0; offset < ShadowPage::size; offset += page.cell_size()) {
    const auto region = std::ranges::find_if(
        regions, [&](const Region& each) { return each.is_writable && start + offset - each.identity < each.size; });
    if (region == regions.end()) continue;
    const bool they_wrote = static_cast<bool>(theirs.get(Role::Write, Slot::Latest, offset));
    const auto replay = [&](Role role, unsigned is_outdated) {
      for (const Slot slot : {Slot::Other, Slot::Latest}) {
        const Stamp stamp = theirs.get(role, slot, offset);
        has_reported_ = false;
        if (!stamp || stamp.is_outdated != is_outdated) continue;
        const Cell cell{*region, page, start + offset, {role, stamp}};
        // A read of what they wrote is wrong only if our write has another value, and the two writes show that.
        const bool saw_their_write = they_wrote && !is_write(role) && is_outdated == 0;
        saw_their_write ? remember(cell) : judge(cell);
      }
    };
    replay(Role::Read, 1);
    replay(Role::AtomicRead, 1);
    for (const Role role : all_roles) replay(role, 0);
  }
}

}  // namespace anymetal::cpu
