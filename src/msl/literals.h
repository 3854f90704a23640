#pragma once

#include "msl/rewriter.h"
#include "msl/tokens.h"

namespace anymetal::msl {

/// An unsuffixed floating literal is a float in MSL.
void lower_number(const Tokens& tokens, std::size_t i, Rewriter& rewriter);

/// A string that is an argument must be made of what `char` has become.
void lower_string(const Tokens& tokens, std::size_t first, Rewriter& rewriter);

/// `{[first ... last] = value}` is an extension that only clang++ has. Returns the last token that is dealt with.
std::size_t lower_range_initializer(const Tokens& tokens, std::size_t open, Rewriter& rewriter);

bool is_range_initializer(const Tokens& tokens, std::size_t i);

}  // namespace anymetal::msl
