#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "msl/preprocessor.h"

namespace anymetal::msl {

/// The name of the file that stands for every header of the standard library.
inline constexpr std::string_view standard_header_file = "<metal_stdlib>";

/// One text that means what `files` do, for a compiler that can read only its own standard library. `#line` directives
/// keep each line's file and number, and no macro is expanded.
std::string join_includes(std::span<const SourceFile> files, const Includes& includes,
                          const std::map<std::string, std::string>& defines);

}  // namespace anymetal::msl
