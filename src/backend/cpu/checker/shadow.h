#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "backend/cpu/checker/group_order.h"

namespace anymetal::cpu {

enum class Role : std::uint8_t { Write, AtomicWrite, Read, AtomicRead };

inline constexpr std::array all_roles{Role::Write, Role::AtomicWrite, Role::Read, Role::AtomicRead};

constexpr bool is_write(Role role) {
  return role == Role::Write || role == Role::AtomicWrite;
}

/// The accesses that are remembered for some bytes: in each role the latest, and one that is not ordered before it
/// or else a write of another value. They are kept by cell, which has the size of the narrowest access to the page, and
/// at most four bytes.
class ShadowPage {
 public:
  static constexpr std::size_t size = 1024;
  enum class Slot : std::uint8_t { Latest, Other };

  std::size_t cell_size() const { return std::size_t{1} << shift_; }
  /// Splits the cells if their size does not divide this number.
  void fit(std::size_t multiple) {
    if (multiple % cell_size() != 0) split(multiple % 2 == 0 ? 1 : 0);
  }

  bool has(Role role) const { return !plane(role, Slot::Latest).empty(); }
  Stamp get(Role role, Slot slot, std::size_t offset) const {
    const std::vector<Stamp>& stamps = plane(role, slot);
    return stamps.empty() ? Stamp{} : stamps[offset >> shift_];
  }
  void set(Role role, Slot slot, std::size_t offset, const Stamp& stamp) {
    std::vector<Stamp>& stamps = planes_[plane_index(role, slot)];
    if (stamps.empty()) {
      if (!stamp) return;
      stamps.resize(size >> shift_);
    }
    stamps[offset >> shift_] = stamp;
  }

 private:
  static std::size_t plane_index(Role role, Slot slot) {
    return 2 * static_cast<std::size_t>(role) + static_cast<std::size_t>(slot);
  }
  const std::vector<Stamp>& plane(Role role, Slot slot) const { return planes_[plane_index(role, slot)]; }
  void split(unsigned shift);

  unsigned shift_ = 2;
  /// Most stay empty: a result needs only one.
  std::array<std::vector<Stamp>, 2 * all_roles.size()> planes_;
};

/// A page for each address that has been touched.
class Shadow {
 public:
  ShadowPage& page_of(std::uintptr_t address) {
    const std::uintptr_t start = address - address % ShadowPage::size;
    Recent& recent = recent_[(start / ShadowPage::size * 0x9E3779B97F4A7C15U) >> (64 - recent_bits)];
    if (recent.page == nullptr || recent.start != start) recent = {start, &pages_[start]};
    return *recent.page;
  }

  /// By their first addresses. None may be erased.
  std::map<std::uintptr_t, ShadowPage>& pages() { return pages_; }

 private:
  struct Recent {
    std::uintptr_t start = 0;
    ShadowPage* page = nullptr;
  };
  static constexpr unsigned recent_bits = 9;

  std::map<std::uintptr_t, ShadowPage> pages_;
  std::array<Recent, 1U << recent_bits> recent_;
};

}  // namespace anymetal::cpu
