#pragma once

#include <span>
#include <vector>

#include "anymetal/reflection.h"
#include "backend/command.h"
#include "backend/cpu/checker/region.h"

namespace anymetal::cpu {

/// The arguments of one checked dispatch, each moved into a Window of its own. Those that are the very same range share
/// one, because kernels compare such pointers: ggml's softmax has no mask if the mask is its input.
///
/// Memory that cannot be mapped twice, such as an import, is copied for the launch. It stays where it is if it is
/// large, or if the kernel may reach it through a stored address too.
class LaunchMemory {
 public:
  LaunchMemory(const KernelInfo& kernel, const backend::Command& command);

  /// One for each buffer parameter.
  std::span<void* const> addresses() const { return addresses_; }
  std::span<const Region> regions() const { return regions_; }

  /// Returns what the kernel may have written to the memory that was copied.
  void write_back() const;

 private:
  /// Overlapping bindings share one, so that they still name the same bytes.
  struct Copy {
    std::uintptr_t begin;
    std::uintptr_t end;
    Pages pages = {};

    std::byte* of(std::uintptr_t address) const;
  };

  void make_copies(std::span<const backend::Binding> parameters, std::span<const backend::Binding> used);
  const Copy* copy_holding(const backend::Binding& binding) const;
  void add_parameter(const ParameterInfo& parameter, const backend::Binding& binding);
  Region in_place(std::string_view name, const backend::Binding& binding) const;

  const backend::Command& command_;
  std::vector<Copy> copies_;
  std::vector<Window> windows_;
  std::vector<Region> regions_;
  std::vector<void*> addresses_;
};

}  // namespace anymetal::cpu
