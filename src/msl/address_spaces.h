#pragma once

#include <span>
#include <vector>

#include "msl/rewriter.h"
#include "msl/selection.h"

// C++ has no address spaces, so they are erased. This is where that is done, and refused if it would change meaning.
namespace anymetal::msl {

/// Rewrites the address-space keyword at `token`, which is inside `declaration`.
void lower_address_space(const Tokens& tokens, const Declaration& declaration, std::size_t token, Rewriter& rewriter);

/// Finds overloads that only address spaces tell apart. Of those with the same body it keeps one, and it refuses the
/// others. Returns the tokens of the overloads to leave out.
std::vector<Range> redundant_overloads(const Tokens& tokens, std::span<const Selected> selection);

}  // namespace anymetal::msl
