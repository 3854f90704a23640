#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/reflection.h"
#include "anymetal/source.h"

namespace anymetal {

struct StrictFinding {
  enum class Kind : std::uint8_t {
    Error,      ///< Apple's compiler would refuse this.
    Unchecked,  ///< The check cannot tell.
  };

  Kind kind = Kind::Error;
  SourceLocation location;
  std::string reason;
  std::string message;  ///< For people: `file:line: error: reason`, and under it that line of the source.
};

/// Lists what Apple's compiler would refuse in MSL 3.1, in the order of the source. It needs clang 19 or later, and no
/// device. Throws CompileError if there is no such clang, or if the text cannot be preprocessed and parsed at all.
std::vector<StrictFinding> check_strict(std::string_view text, const SourceOptions& options = {});

/// Findings name the file by `path`, whatever `options.name` is. Throws ArgumentError for a file that is not text.
std::vector<StrictFinding> check_strict_file(const std::filesystem::path& path, SourceOptions options = {});

}  // namespace anymetal
