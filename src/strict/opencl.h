#pragma once

#include <string>
#include <string_view>

#include "strict/obstacles.h"
#include "strict/source.h"

namespace anymetal::strict {

/// What clang calls the user's code. Each token has a line of its own: token `i` is on line `i + 1`.
inline constexpr std::string_view token_file = "msl-tokens";
/// Starts the message of each of our static assertions.
inline constexpr std::string_view rule_prefix = "msl-rule: ";
/// Goes before a name of the user's that is a keyword of OpenCL.
inline constexpr std::string_view name_prefix = "__msl_name_";

/// Rewrites MSL as C++ for OpenCL, which has address spaces, so that clang can judge it.
std::string to_opencl(const Source& source, const Obstacles& obstacles);

std::string unreserved(const std::string& name);

}  // namespace anymetal::strict
