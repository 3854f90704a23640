#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "anymetal/check.h"

namespace anymetal::check {

/// In the order of Finding::Kind.
inline constexpr std::array<std::string_view, 14> kind_names{
    "out-of-bounds",      "misaligned",     "read-only",         "unbound",         "race",
    "equal-writes",       "uninitialized",  "divergent-barrier", "missing-barrier", "missing-flush",
    "missing-invalidate", "use-after-free", "apple-limit",       "unchecked"};

/// Appends a finding, or only counts it if one of its kind has the same kernel, argument and lines.
void fold(std::vector<Finding>& findings, Finding finding);

}  // namespace anymetal::check
