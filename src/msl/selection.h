#pragma once

#include <vector>

#include "msl/module.h"
#include "msl/program.h"

namespace anymetal::msl {

/// A declaration that goes into a kernel's translation.
struct Selected {
  const Declaration* declaration = nullptr;
  Range tokens;  ///< Without the body, for another kernel of which only the type is used.
};

/// What `kernel` may use, in source order. Names decide, so every overload and specialisation comes along.
///
/// Leaving out the rest saves compile time, and keeps one kernel's unsupported features and unset function constants
/// from failing the others. Throws ArgumentError if the kernel needs a function constant that has no value.
std::vector<Selected> select_declarations(const Program& program, const Kernel& kernel, const ConstantValues& values);

}  // namespace anymetal::msl
