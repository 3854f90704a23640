#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace anymetal {

/// Throws ArgumentError with the path and the system's reason.
std::string read_file(const std::filesystem::path& path);

/// Replaces the file in one step, so that readers never see a part. Only the user can access it. Throws Error.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// The system's words for the current `errno`.
std::string last_system_error();

}  // namespace anymetal
