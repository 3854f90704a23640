#pragma once

#include <string_view>

namespace anymetal::testing {

/// Gives the bytes to the parser called "msl", "gguf", "safetensors" or "bundle", and returns whether it took them. A
/// refusal is no fault; any exception that gets out is.
bool feed(std::string_view parser, std::string_view bytes);

}  // namespace anymetal::testing
