#pragma once

#include <span>
#include <string_view>

namespace anymetal {

/// A text file that `anymetal_embed` (cmake/Embed.cmake) compiled into the library. Both views end before a NUL.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

/// Throws Error if there is no such file.
std::string_view embedded_text(std::span<const EmbeddedFile> files, std::string_view name);

}  // namespace anymetal
