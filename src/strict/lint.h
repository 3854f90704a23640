#pragma once

#include <vector>

#include "strict/source.h"

namespace anymetal::strict {

/// Finds what MSL forbids and C++ for OpenCL allows, as far as the tokens show it.
std::vector<Finding> lint(const Source& source);

}  // namespace anymetal::strict
