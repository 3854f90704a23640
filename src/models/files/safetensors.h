#pragma once

#include <filesystem>

#include "models/files/tensor_set.h"

namespace anymetal::llm {

/// Maps the folder's model.safetensors, or else the shards that its model.safetensors.index.json lists, and checks
/// their headers. Throws FormatError, or ArgumentError for a file that cannot be read.
TensorSet read_safetensors(const std::filesystem::path& folder);

}  // namespace anymetal::llm
