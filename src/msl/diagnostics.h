#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "anymetal/reflection.h"
#include "msl/module.h"
#include "msl/token.h"

namespace anymetal::msl {

/// `file:line: error: message`, and under it that line of the source.
std::string describe_error(std::span<const SourceFile> files, const SourceLocation& location, std::string_view message);

/// What a translation's `#line` calls a user's file. The real name might need quoting, or look like one of our headers.
std::string line_directive_name(std::size_t file);

/// For a file that is named as `line_directive_name` does. Any other is one of ours.
std::optional<SourceLine> source_line(std::span<const SourceFile> files, std::string_view name, std::uint32_t line);

/// Turns the log of clang++, g++ or NVRTC into errors at the user's lines. An error inside our headers moves to the
/// nearest of the user's lines that led to it, or else to `fallback`.
std::string explain_compiler_log(std::span<const SourceFile> files, const SourceLocation& fallback,
                                 std::string_view log);

}  // namespace anymetal::msl
