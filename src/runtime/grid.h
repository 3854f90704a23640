#pragma once

#include <cstdint>
#include <vector>

#include "anymetal/launch.h"
#include "anymetal/reflection.h"
#include "backend/backend.h"

// Each of these throws ArgumentError for a launch that the kernel cannot take.
namespace anymetal::runtime {

/// The grid may be empty. An indirect launch gets one group.
backend::Grid resolve_grid(const Launch& launch, std::uint32_t max_threads_per_group);

/// What `Dispatch::threadgroup_bytes` holds.
std::vector<std::uint32_t> resolve_threadgroup_memory(const Launch& launch, const KernelInfo& kernel,
                                                      std::size_t max_bytes);

}  // namespace anymetal::runtime
