#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "anymetal/call.h"
#include "support/embedded_file.h"

namespace anymetal::ops {

/// The .metal and .cu files of this layer and their headers, named by their paths below src/ops.
std::span<const EmbeddedFile> kernel_files();

/// A kernel of one of the .metal files.
Pipeline built_in(const Device& device, std::string_view file, std::string_view kernel,
                  const Constants& constants = {});

/// An absent tensor leaves its slot unbound.
inline Operand bound_if(const std::optional<Tensor>& tensor) {
  return tensor ? Operand(*tensor) : Operand(nullptr);
}

/// For a kernel that is written for SIMD groups of 32: the largest group that the pipeline allows, of at most `wanted`
/// threads. Throws DeviceError if it has another width.
std::int64_t simd_group_size(const Pipeline& pipeline, std::int64_t wanted);

/// The group size that common/group_reduce.metal takes unless it is given another.
inline constexpr std::int64_t reduction_threads = 256;

struct Reduction {
  Pipeline pipeline;
  std::int64_t group_size;
};

/// A kernel that uses common/group_reduce.metal, built for a group that its pipeline allows.
Reduction built_in_reduction(const Device& device, std::string_view file, std::string_view kernel,
                             const Constants& constants = {});

}  // namespace anymetal::ops
