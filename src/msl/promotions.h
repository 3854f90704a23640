#pragma once

#include <span>

#include "msl/rewriter.h"
#include "msl/selection.h"

namespace anymetal::msl {

/// In MSL, `f(h)` with a `half` prefers `f(float)` to an overload that takes a vector or a struct. Here `half` is a
/// class, so C++ would find them equally good. This adds an overload that widens the argument.
void add_widening_overloads(const Tokens& tokens, std::span<const Selected> selection, Rewriter& rewriter);

}  // namespace anymetal::msl
