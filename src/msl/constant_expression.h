#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "msl/tokens.h"

namespace anymetal::msl {

/// Gives the value of a name, which may be qualified, or of `sizeof(...)`.
using EvaluateName = std::function<std::optional<std::int64_t>(Range)>;

/// The value of an integer constant expression, or nothing if it is beyond this small evaluator.
std::optional<std::int64_t> evaluate_constant(const Tokens& tokens, Range expression, const EvaluateName& name);

}  // namespace anymetal::msl
