#pragma once

#include "anymetal/reflection.h"
#include "object.h"

namespace anymetal::metal_emulator {

/// An MTLComputePipelineReflection. Without `describe_types`, its buffers have no struct or pointer types.
std::shared_ptr<Object> reflect(const KernelInfo& kernel, bool describe_types);

}  // namespace anymetal::metal_emulator
