#include "runtime/grid.h"

#include <algorithm>
#include <limits>
#include <string>

#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal::runtime {
namespace {

// Positions in a grid are 32-bit in MSL, and CUDA counts groups in 31 bits.
constexpr std::int64_t max_threads_per_axis = std::numeric_limits<std::uint32_t>::max();
constexpr std::int64_t max_groups = std::numeric_limits<std::int32_t>::max();

std::string text_of(const Extent& extent) {
  return fmt::format("{}x{}x{}", extent[0], extent[1], extent[2]);
}

void require_range(const Extent& extent, std::string_view name, std::int64_t lowest) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (extent[axis] >= lowest && extent[axis] <= max_threads_per_axis) continue;
    fail<ArgumentError>("{} is {}, but each size must be from {} to {}", name, text_of(extent), lowest,
                        max_threads_per_axis);
  }
}

/// Exact up to 2^53, and too large for any limit beyond.
double volume(const Extent& extent) {
  return static_cast<double>(extent[0]) * static_cast<double>(extent[1]) * static_cast<double>(extent[2]);
}

Extent default_group_size(const Extent& threads, std::uint32_t max_threads_per_group) {
  std::int64_t room = std::min<std::int64_t>(256, max_threads_per_group);
  std::array<std::int64_t, 3> size{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    size[axis] = std::clamp<std::int64_t>(threads[axis], 1, room);
    room /= size[axis];
  }
  return {size[0], size[1], size[2]};
}

}  // namespace

backend::Grid resolve_grid(const Launch& launch, std::uint32_t max_threads_per_group) {
  const bool by_threads = launch.threads.is_set();
  if ((by_threads ? 1 : 0) + (launch.groups.is_set() ? 1 : 0) + (launch.indirect ? 1 : 0) != 1) {
    throw ArgumentError("a launch needs exactly one of threads, groups and indirect");
  }
  if (!by_threads && !launch.group_size.is_set()) throw ArgumentError("a launch by groups needs a group_size");
  const Extent& count = by_threads ? launch.threads : launch.groups;
  require_range(count, by_threads ? "threads" : "groups", 0);

  const Extent size = launch.group_size.is_set() ? launch.group_size : default_group_size(count, max_threads_per_group);
  require_range(size, "group_size", 1);
  if (volume(size) > max_threads_per_group) {
    fail<ArgumentError>("group_size is {}, but the pipeline allows at most {} threads in a group", text_of(size),
                        max_threads_per_group);
  }

  backend::Grid grid{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::int64_t threads = by_threads ? count[axis] : count[axis] * size[axis];
    if (threads > max_threads_per_axis) {
      fail<ArgumentError>("{} groups of {} make {} threads on one axis, but at most {} are allowed", text_of(count),
                          text_of(size), threads, max_threads_per_axis);
    }
    grid.threads[axis] = static_cast<std::uint32_t>(threads);
    grid.group_size[axis] = static_cast<std::uint32_t>(size[axis]);
    grid.groups[axis] = static_cast<std::uint32_t>(ceil_div(threads, size[axis]));
  }
  if (const Extent groups{grid.groups[0], grid.groups[1], grid.groups[2]}; volume(groups) > max_groups) {
    fail<ArgumentError>("the grid has {} groups, but at most {} are allowed", text_of(groups), max_groups);
  }
  return grid;
}

std::vector<std::uint32_t> resolve_threadgroup_memory(const Launch& launch, const KernelInfo& kernel,
                                                      std::size_t max_bytes) {
  const std::vector<ParameterInfo>& parameters = kernel.threadgroup;
  std::vector<std::uint32_t> sizes(parameters.size());
  std::size_t total = 0;
  for (const auto& request : launch.threadgroup_memory) {
    const auto parameter = std::find_if(parameters.begin(), parameters.end(), [&](const ParameterInfo& candidate) {
      return candidate.index == request.first;
    });
    if (parameter == parameters.end()) {
      // Hosts that serve many kernels set a length of zero for those that take no memory.
      if (request.second == 0) continue;
      fail<ArgumentError>("threadgroup_memory has the index {0}, but no parameter is [[threadgroup({0})]]",
                          request.first);
    }
    const std::size_t bytes = request.second;
    if (bytes > max_bytes || total + round_up(bytes, 16) > max_bytes) {
      fail<ArgumentError>("'{}' asks for {} bytes of threadgroup memory, but only {} are left of the pipeline's {}",
                          parameter->name, bytes, max_bytes - total, max_bytes);
    }
    total += round_up(bytes, 16);
    sizes[parameter - parameters.begin()] = static_cast<std::uint32_t>(bytes);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ParameterInfo& parameter = parameters[i];
    const std::size_t least = std::max<std::size_t>(parameter.type.size, 1);
    if (round_up(sizes[i], 16) >= least || (sizes[i] == 0 && !parameter.always_accessed)) continue;
    fail<ArgumentError>("'{}' needs at least {} bytes of threadgroup_memory at index {}, but got {}", parameter.name,
                        least, parameter.index, sizes[i]);
  }
  return sizes;
}

}  // namespace anymetal::runtime
