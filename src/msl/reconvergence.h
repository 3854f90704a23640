#pragma once

#include <span>

#include "msl/rewriter.h"
#include "msl/selection.h"

namespace anymetal::msl {

/// Marks the branches and loops around SIMD-group operations with the scopes of stdlib/lanes_*.h, so that each
/// operation sees the lanes that would be active in lock-step execution. Other code is left as it is.
///
/// Returns whether the kernel's threads may wait for each other at all.
bool mark_reconvergence(const Tokens& tokens, std::span<const Selected> selection, const Declaration& entry,
                        Target target, Rewriter& rewriter);

}  // namespace anymetal::msl
