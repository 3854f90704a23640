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

/// The group size that common/group_reduce.metal is written for.
inline constexpr std::int64_t reduction_threads = 256;

}  // namespace anymetal::ops
