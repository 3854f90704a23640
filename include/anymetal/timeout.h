#pragma once

#include <chrono>
#include <optional>

namespace anymetal {

/// How long a wait may take; none means for ever. A wait that runs out throws TimeoutError and changes nothing.
using Timeout = std::optional<std::chrono::nanoseconds>;

}  // namespace anymetal
