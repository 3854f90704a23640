#pragma once

#include <span>

#include "msl/module.h"
#include "msl/program.h"
#include "msl/rewriter.h"
#include "msl/selection.h"

namespace anymetal::msl {

/// Rewrites what MSL has and C++ lacks, or means otherwise, in the selected declarations and the kernel's own.
/// Throws CompileError for what has no faithful translation.
void lower(const Program& program, const Kernel& kernel, std::span<const Selected> selection,
           const ConstantValues& values, Target target, Rewriter& rewriter);

}  // namespace anymetal::msl
