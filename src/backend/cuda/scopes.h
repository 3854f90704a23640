#pragma once

#include <array>

namespace anymetal::cuda {

/// The tensor cores' fragments and memory.
inline constexpr std::array register_scopes{
    "wmma.matrix_a", "wmma.matrix_b", "wmma.accumulator", "mma.matrixA", "mma.matrixB", "mma.matrixC", "tmem"};

}  // namespace anymetal::cuda
