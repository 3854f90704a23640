#pragma once

#include <cstddef>

#include "backend/command.h"
#include "msl/module.h"

// Which variant of a kernel serves which dispatch. Bundles rely on these rules: see msl::cuda_abi_version.
namespace anymetal::cuda {

/// The variant that a pipeline is first compiled for: read-only references arrive by value, and all else by pointer.
msl::CudaVariant default_variant(const KernelInfo& kernel);

/// The variant for just this dispatch's grid and pattern of values and buffers. Throws as `require_room_for_values`.
msl::CudaVariant exact_variant(const KernelInfo& kernel, const backend::Command& dispatch);

/// The variant for any pattern and any direct grid.
msl::CudaVariant general_variant(const KernelInfo& kernel);

msl::CudaGrid grid_for(const backend::Command& dispatch);

/// Whether the dispatch passes by value what `variant.inline_bytes` does.
bool has_pattern(const KernelInfo& kernel, const backend::Command& dispatch, const msl::CudaVariant& variant);

/// Throws ArgumentError if so many bytes cannot be a kernel's parameters.
void require_room_for_values(std::size_t bytes);

}  // namespace anymetal::cuda
