#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "msl/token.h"

namespace anymetal::msl {

/// Finds what `#include` names. `includer` is the name of the including file; `quoted` tells "name" from <name>.
using FindInclude =
    std::function<std::optional<SourceFile>(const std::string& name, const std::string& includer, bool quoted)>;

/// An `#include` that the preprocessor obeyed.
struct Inclusion {
  std::uint32_t line = 0;        ///< Of the directive, counting the includer's lines from 1.
  std::uint32_t shown_file = 0;  ///< Where messages place the directive, which `#line` may have changed.
  std::uint32_t shown_line = 0;
  std::uint32_t file = 0;
  bool is_read = false;  ///< Not if `#pragma once` kept the file out.
  std::vector<Inclusion> inclusions;
};

struct Includes {
  std::vector<Inclusion> of_main_file;
  std::set<std::string> probed;  ///< The names for which `__has_include` was true.
};

struct Preprocessed {
  struct Failure {
    std::uint32_t file = 0;
    std::uint32_t line = 0;
    std::string message;
  };

  std::vector<Token> tokens;
  std::vector<SourceFile> files;  ///< The main file is first.
  Includes includes;
  std::optional<Failure> failure;
};

Preprocessed preprocess(SourceFile main, const std::map<std::string, std::string>& defines, const FindInclude& find);

}  // namespace anymetal::msl
