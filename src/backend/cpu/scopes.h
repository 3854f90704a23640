#pragma once

#include <array>

namespace anymetal::cpu {

/// Intel's matrix tiles.
inline constexpr std::array register_scopes{"amx.tmm"};

}  // namespace anymetal::cpu
