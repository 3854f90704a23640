#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The outer layer of a bundle: a header that vouches for an index and the binaries.
namespace anymetal::bundle {

inline constexpr std::uint32_t format_version = 1;
/// Of a file, and of its binaries once each entry has its own copy.
inline constexpr std::size_t max_bytes = std::size_t{512} << 20;
inline constexpr std::string_view file_extension = ".amlib";

struct Sections {
  std::string_view index;
  std::string_view binaries;
};

std::string pack(Sections sections, std::uint32_t version = format_version);

/// The sections point into `file`. Throws FormatError, calling the file `name`.
Sections unpack(std::string_view file, std::string_view name);

/// Whether the file is compiled data of any kind, whole or not, rather than source text.
bool is_binary(std::string_view file);

}  // namespace anymetal::bundle
