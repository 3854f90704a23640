#pragma once

#include <optional>
#include <string>

#include "strict/clang_log.h"

namespace anymetal::strict {

/// Whether the prelude's namespace `metal` has this name.
bool is_library_name(const std::string& name);

/// The reason to give the user, if the diagnostic shows that one of MSL's own rules is broken.
std::optional<std::string> broken_rule(const Diagnostic& diagnostic);

}  // namespace anymetal::strict
