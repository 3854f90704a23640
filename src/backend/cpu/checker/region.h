#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "backend/cpu/checker/window.h"
#include "msl/stdlib/check_abi.h"

namespace anymetal::cpu {

/// Bytes that a checked kernel may touch: an argument, or a threadgroup variable.
struct Region {
  std::string_view name;     ///< It lives as long as the kernel.
  std::uintptr_t begin = 0;  ///< As the kernel sees it.
  std::size_t size = 0;
  /// The addresses that count as its own, valid or not. Where that is more than the region, all can be read.
  std::uintptr_t reach_begin = 0;
  std::size_t reach = 0;
  /// Like `begin`, but the same for all regions that name one byte.
  std::uintptr_t identity = 0;
  bool is_writable = false;
  bool is_threadgroup = false;
  bool is_unbound = false;
  bool may_race = false;  ///< Some of it is writable, here or through another region.
  abi::Filling filling = {};

  void place_in(const Window& window) {
    begin = reinterpret_cast<std::uintptr_t>(window.data());
    reach_begin = window.begin();
    reach = window.extent();
  }
  void place_like(const Region& other) {
    begin = other.begin;
    reach_begin = other.reach_begin;
    reach = other.reach;
  }
  bool reaches(std::uintptr_t address) const { return address - reach_begin < reach; }
  bool holds(std::uintptr_t address, std::size_t bytes) const {
    return address - begin < size && bytes <= size - (address - begin);
  }
  bool has_margin() const { return reach > size; }
};

}  // namespace anymetal::cpu
