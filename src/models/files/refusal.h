#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "support/fail.h"
#include "support/mapped_file.h"

namespace anymetal::llm {

/// Throws FormatError with the file's path, then the message.
template <class... Args>
[[noreturn]] void refuse(const std::filesystem::path& file, fmt::format_string<const Args&...> format,
                         const Args&... args) {
  fail<FormatError>("'{}': {}", file.string(), fmt::format(format, args...));
}

/// Text from a file, made fit for a message: in quotes, short, and printable ASCII.
std::string quote(std::string_view text);

/// Throws FormatError with both sizes unless the file holds `size` bytes from `offset`. `part` names those bytes.
void require_bytes(const MappedFile& file, std::uint64_t offset, std::uint64_t size, std::string_view part);

}  // namespace anymetal::llm
