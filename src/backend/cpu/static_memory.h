#pragma once

#include <cstddef>
#include <string_view>

namespace anymetal::cpu {

/// The bytes of the threadgroup variables that the compiler kept in a kernel's shared library, rounded up to 16.
/// It reads this system's format. In Mach-O, the padding between variables counts too.
std::size_t measure_threadgroup_variables(std::string_view library);

}  // namespace anymetal::cpu
