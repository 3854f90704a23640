#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace anymetal {

/// A JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

/// Call it before parsing, since a parsed value takes many times the memory of its text. If the text is too long, too
/// deep, or has more than a value for every 16 bytes of `max_bytes`, it returns the end of the sentence "The JSON ...".
std::optional<std::string> json_excess(std::string_view text, std::size_t max_bytes);

}  // namespace anymetal
