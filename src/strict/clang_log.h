#pragma once

#include <string_view>
#include <vector>

#include "strict/source.h"

namespace anymetal::strict {

/// Turns clang's diagnostics into findings in MSL's terms, and tells the user's faults from the limits of the check.
std::vector<Finding> read_clang_log(const Source& source, std::string_view log);

}  // namespace anymetal::strict
