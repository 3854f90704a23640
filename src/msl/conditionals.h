#pragma once

#include <span>

#include "msl/rewriter.h"
#include "msl/selection.h"
#include "msl/tokens.h"

namespace anymetal::msl {

/// Lets `c ? a : b` mix a `half` or `bfloat` with another number, by the marks of stdlib/conditional.h. Code that names
/// neither type is left alone.
void mark_conditionals(const Tokens& tokens, std::span<const Selected> selection, Rewriter& rewriter);

}  // namespace anymetal::msl
