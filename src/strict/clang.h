#pragma once

#include <span>
#include <string>
#include <string_view>

#include "support/embedded_file.h"

namespace anymetal::strict {

/// The headers that declare MSL's types and library.
std::span<const EmbeddedFile> prelude();

/// Has clang parse C++ for OpenCL, and returns its diagnostics. Throws CompileError if no clang can.
std::string run_clang(std::string_view text);

}  // namespace anymetal::strict
