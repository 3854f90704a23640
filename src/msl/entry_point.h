#pragma once

#include <string>

#include "msl/module.h"
#include "msl/plain_loop.h"
#include "msl/program.h"
#include "msl/rewriter.h"

// The generated code that follows the user's. All of it counts as the user's lines, so that errors point there.
namespace anymetal::msl {

/// Defines `anymetal_call(thread, buffers..., threadgroup...)`, and has the compiler check every size, offset
/// and read-only flag that reflection reported.
std::string kernel_caller(const Tokens& tokens, const Kernel& kernel, const KernelInfo& info, const Rewriter& rewriter);

/// Exports `anymetal_run_groups` for a plain loop, and otherwise `anymetal_run_lane`; see stdlib/cpu_abi.h.
std::string cpu_entry_point(const KernelInfo& info, const std::optional<PlainLoop>& loop, std::uint32_t max_threads);

std::string cuda_entry_point(const KernelInfo& info, const CudaVariant& variant);

}  // namespace anymetal::msl
