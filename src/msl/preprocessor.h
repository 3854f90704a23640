#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "msl/token.h"

namespace anymetal::msl {

/// Finds what `#include` names. `includer` is the name of the including file; `quoted` tells "name" from <name>.
using FindInclude =
    std::function<std::optional<SourceFile>(const std::string& name, const std::string& includer, bool quoted)>;

struct Preprocessed {
  struct Failure {
    std::uint32_t file = 0;
    std::uint32_t line = 0;
    std::string message;
  };

  std::vector<Token> tokens;
  std::vector<SourceFile> files;  ///< The main file is first.
  std::optional<Failure> failure;
};

Preprocessed preprocess(SourceFile main, const std::map<std::string, std::string>& defines, const FindInclude& find);

}  // namespace anymetal::msl
