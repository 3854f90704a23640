#include "support/json_text.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace anymetal {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<std::string> json_excess(std::string_view text, std::size_t max_bytes) {
  if (text.size() > max_bytes) return fmt::format("takes {} bytes, but the limit is {}", text.size(), max_bytes);
  constexpr std::ptrdiff_t max_depth = 1024;
  const std::size_t max_values = max_bytes / 16;
  std::ptrdiff_t depth = 0;
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++i;
      continue;
    }
    const bool opens = c == '[' || c == '{';
    if (opens && ++depth > max_depth) return fmt::format("nests more than {} deep", max_depth);
    if (c == ']' || c == '}') --depth;
    if ((opens || c == ',') && ++values > max_values) return fmt::format("holds more than {} values", max_values);
  }
  return std::nullopt;
}

}  // namespace anymetal
