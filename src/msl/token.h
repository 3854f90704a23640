#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace anymetal::msl {

struct Token {
  enum class Kind : std::uint8_t {
    Word,  ///< An identifier or a keyword.
    Number,
    Quoted,  ///< A string or a character, with its quotes.
    Symbol,
    Pragma,  ///< The text of a `#pragma` or `_Pragma`, without that word.
  };

  Kind kind = Kind::Symbol;
  std::string text;
  std::uint32_t file = 0;  ///< An index into the files that the preprocessor read.
  std::uint32_t line = 0;  ///< For a token that a macro made, where the macro was used.
};

struct SourceFile {
  /// Lines that a `#line` gave to this file.
  struct Stretch {
    std::uint32_t first_line = 0;
    std::uint32_t real_file = 0;
    std::uint32_t real_line = 0;
    std::uint32_t count = UINT32_MAX;
  };

  std::string name;
  std::string text;  ///< Empty if only `#line` named the file.
  std::vector<Stretch> stretches = {};
};

}  // namespace anymetal::msl
