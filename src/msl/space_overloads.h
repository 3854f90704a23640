#pragma once

#include <span>
#include <vector>

#include "msl/selection.h"

namespace anymetal::msl {

/// Finds overloads that only address spaces tell apart. Of those with the same body it keeps one, and it refuses the
/// others. Returns the tokens of the overloads to leave out.
std::vector<Range> redundant_overloads(const Tokens& tokens, std::span<const Selected> selection);

}  // namespace anymetal::msl
