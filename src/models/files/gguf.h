#pragma once

#include <filesystem>

#include "models/files/metadata.h"
#include "models/files/tensor_set.h"

namespace anymetal::llm {

struct GgufFile {
  Metadata metadata;  // Arrays are skipped.
  TensorSet tensors;
};

/// Maps a little-endian GGUF file of version 2 or 3, and checks its header. If it is the first part of a split one, the
/// others must lie beside it. Throws FormatError.
GgufFile read_gguf(const std::filesystem::path& path);

/// Only the settings, but with their arrays, in which a tokenizer lies.
Metadata read_gguf_settings(const std::filesystem::path& path);

}  // namespace anymetal::llm
