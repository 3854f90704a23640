#pragma once

#include <span>

#include "msl/rewriter.h"
#include "msl/selection.h"
#include "msl/tokens.h"

namespace anymetal::msl {

/// Kernels have all lanes read threadgroup memory and then, with no barrier, one lane overwrite it inside an `if`. That
/// is sound in lock step, so lanes are made to catch up with each other before such an `if`.
void mark_overwrites(const Tokens& tokens, std::span<const Selected> selection, Rewriter& rewriter);

}  // namespace anymetal::msl
