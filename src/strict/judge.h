#pragma once

#include <vector>

#include "strict/clang_log.h"
#include "strict/source.h"

namespace anymetal::strict {

/// Turns clang's diagnostics into findings, and tells the user's faults from the limits of the check.
std::vector<Finding> judge(const Source& source, const std::vector<Diagnostic>& diagnostics);

}  // namespace anymetal::strict
