#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace anymetal::cuda {

inline constexpr std::size_t max_threadgroup_parameters = 31;

/// Where a kernel's threadgroup parameters lie in its one block of dynamic shared memory.
struct SharedMemoryLayout {
  std::array<std::uint32_t, max_threadgroup_parameters> offsets{};
  std::uint32_t bytes = 0;
};

/// Plans the scope `shared.dyn`.
SharedMemoryLayout plan_shared_memory(std::span<const std::uint32_t> sizes);

}  // namespace anymetal::cuda
