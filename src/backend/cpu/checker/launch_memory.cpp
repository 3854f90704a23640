#include "backend/cpu/checker/launch_memory.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/memory.h"
#include "support/fail.h"

namespace anymetal::cpu {
namespace {

using backend::Binding;

constexpr std::size_t most_copied_bytes = std::size_t{64} << 20;

bool overlaps(const Binding& binding, std::uintptr_t begin, std::uintptr_t end) {
  const std::uintptr_t address = backend::address_of(binding);
  return binding.memory != nullptr && address < end && begin < address + binding.size;
}

}  // namespace

std::byte* LaunchMemory::Copy::of(std::uintptr_t address) const {
  return pages.get() + begin % backend::memory_alignment + (address - begin);
}

LaunchMemory::LaunchMemory(const KernelInfo& kernel, const backend::Command& command) : command_(command) {
  const auto& dispatch = std::get<backend::Dispatch>(command.action);
  const auto parameters = std::span(command.bindings).first(dispatch.parameters);
  const auto used = std::span(command.bindings).subspan(dispatch.parameters + (dispatch.indirect ? 1 : 0));
  make_copies(parameters, used);
  for (std::size_t i = 0; i < parameters.size(); ++i) add_parameter(kernel.buffers[i], parameters[i]);
  for (const Binding& binding : used) {
    if (binding.memory != nullptr) regions_.push_back(in_place("uses", binding));
  }
}

void LaunchMemory::make_copies(std::span<const Binding> parameters, std::span<const Binding> used) {
  std::vector<Copy> wanted;
  for (const Binding& binding : parameters) {
    const std::uintptr_t address = backend::address_of(binding);
    if (binding.memory != nullptr) wanted.push_back({address, address + binding.size});
  }
  std::ranges::sort(wanted, {}, &Copy::begin);
  for (auto next = wanted.begin(); next != wanted.end();) {
    Copy copy = std::move(*next);
    for (++next; next != wanted.end() && next->begin < copy.end; ++next) copy.end = std::max(copy.end, next->end);
    const auto is_inside = [&](const Binding& binding) { return overlaps(binding, copy.begin, copy.end); };
    const bool is_needed = std::ranges::any_of(
        parameters, [&](const Binding& binding) { return is_inside(binding) && !is_showable(*binding.memory); });
    const std::size_t size = copy.end - copy.begin;
    if (!is_needed || size > most_copied_bytes || std::ranges::any_of(used, is_inside)) continue;
    copy.pages = map_showable(size + backend::memory_alignment);
    if (!copy.pages) fail<OutOfMemoryError>("the checker has no memory to copy an argument of {} bytes", size);
    std::memcpy(copy.of(copy.begin), reinterpret_cast<const void*>(copy.begin), size);
    copies_.push_back(std::move(copy));
  }
}

const LaunchMemory::Copy* LaunchMemory::copy_holding(const Binding& binding) const {
  const auto found =
      std::ranges::find_if(copies_, [&](const Copy& copy) { return overlaps(binding, copy.begin, copy.end); });
  return found == copies_.end() ? nullptr : &*found;
}

Region LaunchMemory::in_place(std::string_view name, const Binding& binding) const {
  const std::uintptr_t address = backend::address_of(binding);
  const bool may_race = std::ranges::any_of(command_.bindings, [&](const Binding& other) {
    return other.writes && overlaps(other, address, address + binding.size);
  });
  return {.name = name,
          .begin = address,
          .size = binding.size,
          .reach_begin = address,
          .reach = binding.size,
          .identity = address,
          .is_writable = binding.writes,
          .may_race = may_race};
}

void LaunchMemory::add_parameter(const ParameterInfo& parameter, const Binding& binding) {
  Region region{.name = parameter.name, .is_unbound = binding.is_unbound};
  if (binding.is_inline) {
    region.size = binding.is_unbound ? 0 : binding.size;
    const Window& window = windows_.emplace_back(region.size);
    std::memcpy(window.data(), std::get<backend::Dispatch>(command_.action).inline_bytes(binding), region.size);
    region.place_in(window);
  } else if (binding.memory != nullptr) {
    region = in_place(parameter.name, binding);
    const auto twin = std::ranges::find_if(regions_, [&](const Region& other) {
      return other.has_margin() && other.identity == region.identity && other.size == region.size;
    });
    if (twin != regions_.end()) {
      region.place_like(*twin);
    } else if (const Copy* copy = copy_holding(binding)) {
      region.place_in(windows_.emplace_back(reinterpret_cast<std::uintptr_t>(copy->of(region.identity)), region.size));
    } else if (is_showable(*binding.memory)) {
      regions_.push_back(region);  // For an address that the host stored in another buffer.
      region.place_in(windows_.emplace_back(region.identity, region.size));
    }
  }
  regions_.push_back(region);
  addresses_.push_back(reinterpret_cast<void*>(region.begin));
}

void LaunchMemory::write_back() const {
  for (const Binding& binding : command_.bindings) {
    const Copy* copy = binding.writes ? copy_holding(binding) : nullptr;
    const std::uintptr_t address = backend::address_of(binding);
    if (copy != nullptr) std::memcpy(reinterpret_cast<void*>(address), copy->of(address), binding.size);
  }
}

}  // namespace anymetal::cpu
