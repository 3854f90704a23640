#pragma once

#include <string>
#include <string_view>

#include "support/shared_library.h"

namespace anymetal::cuda {

/// Loads a library of CUDA 13 or 12, such as "nvrtc", from the loader's path or from the toolkit's usual folders.
SharedLibrary load_toolkit_library(std::string description, std::string_view name);

}  // namespace anymetal::cuda
