#pragma once

#include <string_view>

#include "msl/tokens.h"

// What a kernel's body shows about its parameters, so that a launch that is sure to go wrong can be refused.
namespace anymetal::msl {

/// Whether a statement that the threads reach unconditionally, bounds checks aside, reads or writes through `name`.
/// When in doubt it says no.
bool is_always_accessed(const Tokens& tokens, Range body, std::string_view name, bool is_reference);

/// Whether the pointer `name` occurs other than as `*name`, `name[0]` or `name->`. When in doubt it says yes.
bool may_be_indexed(const Tokens& tokens, Range body, std::string_view name);

}  // namespace anymetal::msl
