#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace anymetal {

/// How MSL text is read and compiled.
struct SourceOptions {
  /// What messages call the text. `#include "..."` also searches the folder of this path, if it has one.
  std::string name = "<source>";
  std::vector<std::filesystem::path> include_dirs;
  std::map<std::string, std::string> defines;
  /// Lets the compiler approximate functions and reorder arithmetic, as Apple's compiler does by default.
  bool fast_math = false;
};

}  // namespace anymetal
