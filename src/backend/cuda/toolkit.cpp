#include "backend/cuda/toolkit.h"

#include <fmt/core.h>
#include <vector>

#include "support/settings.h"

namespace anymetal::cuda {

SharedLibrary load_toolkit_library(std::string description, std::string_view name) {
  std::vector<std::string> folders;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const auto root = settings::text(variable)) folders.insert(folders.end(), {*root + "/lib64/", *root + "/lib/"});
  }
  folders.insert(folders.end(), {"", "/usr/local/cuda/lib64/"});

  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (const int major : {13, 12}) candidates.push_back(fmt::format("{}lib{}.so.{}", folder, name, major));
  }
  return {std::move(description), candidates};
}

}  // namespace anymetal::cuda
