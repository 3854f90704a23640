#pragma once

#include "msl/declarations.h"
#include "msl/rewriter.h"

// C++ has no address spaces, so they are erased. This is where that is done, and refused if it would change meaning.
namespace anymetal::msl {

/// Rewrites the address-space keyword at `token`, which is inside `declaration`.
void lower_address_space(const Tokens& tokens, const Declaration& declaration, std::size_t token, Rewriter& rewriter);

/// Makes each threadgroup variable in lowered code a reference to memory that the checker supplies. Returns
/// whether there were any.
bool move_threadgroup_variables(const Tokens& tokens, Range range, Rewriter& rewriter);

/// Makes each cast to a pointer promise the alignment of its type. clang would keep that of a member which is cast, so
/// the checker would pass an access that faults on CUDA.
void hide_origins_of_casts(const Tokens& tokens, Range range, Rewriter& rewriter);

}  // namespace anymetal::msl
