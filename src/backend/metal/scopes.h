#pragma once

#include <array>

namespace anymetal::metal {

/// Matrices that the threads of a group hold between them.
inline constexpr std::array register_scopes{"metal.simdgroup", "metal.cooperative_tensor"};

}  // namespace anymetal::metal
