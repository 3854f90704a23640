#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "anymetal/check.h"
#include "msl/module.h"
#include "msl/stdlib/check_abi.h"

namespace anymetal::cpu {

/// Where a shared library lies in this process.
class Image {
 public:
  /// Of the one that holds this address.
  explicit Image(const void* inside);

  std::uintptr_t base() const { return base_; }
  bool holds_code(const void* address) const { return reinterpret_cast<std::uintptr_t>(address) - base_ < size_; }
  bool allows(std::uintptr_t address, std::size_t size, bool writes) const;

 private:
  struct Segment {
    std::uintptr_t begin;
    std::size_t size;
    bool is_writable;
  };

  std::uintptr_t base_ = 0;
  std::size_t size_ = 0;
  std::vector<Segment> segments_;
};

/// Numbers the places in a kernel, each with the calls that led there, from 1. Any thread may use it.
class Sites {
 public:
  static constexpr std::size_t most_frames = 24;

  /// The arguments must outlive it. `library` has the bytes of the file.
  Sites(const Image& image, const std::string& library, const msl::Module& module)
      : image_(image), library_(library), module_(module) {}

  /// Calls `see` with each return address in the kernel's code, innermost first.
  template <class See>
  void walk(const abi::Frame* frame, const See& see) const {
    const auto stack = reinterpret_cast<std::uintptr_t>(frame) / abi::checked_stack_size;
    for (std::size_t depth = 0; depth < most_frames && image_.holds_code(frame->return_address); ++depth) {
      see(reinterpret_cast<std::uintptr_t>(frame->return_address));
      frame = frame->caller;
      if (reinterpret_cast<std::uintptr_t>(frame) / abi::checked_stack_size != stack) return;
    }
  }

  std::uint32_t number_of(const abi::Frame* frame);

  /// The user's lines for each of these sites, innermost first. It runs addr2line for those that are new, and throws
  /// CompileError if there is none.
  std::map<std::uint32_t, std::vector<Finding::Line>> lines_of(std::span<const std::uint32_t> sites);

 private:
  using Calls = std::vector<std::uintptr_t>;  // Offsets in the library.

  struct Place {
    std::string function;
    std::string file;
    std::uint32_t line;
  };

  void look_up(const Calls& calls);
  std::vector<Finding::Line> user_lines(const Calls& calls) const;

  const Image& image_;
  const std::string& library_;
  const msl::Module& module_;
  std::mutex mutex_;
  std::map<Calls, std::uint32_t> numbers_;
  std::vector<const Calls*> calls_;
  std::map<std::uintptr_t, std::vector<Place>> places_;  // Several where functions were inlined.
};

}  // namespace anymetal::cpu
