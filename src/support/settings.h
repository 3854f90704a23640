#pragma once

#include <filesystem>
#include <optional>
#include <string>

// Readers of environment variables. An empty or blank variable counts as unset. A value that cannot be understood is an
// ArgumentError that names the variable and lists the valid values.
namespace anymetal::settings {

std::optional<std::string> text(const char* variable);

/// on, true, yes or 1; off, false, no or 0; in any letter case.
std::optional<bool> flag(const char* variable);

std::optional<unsigned> positive_number(const char* variable);

/// The platform's per-user cache folder for this library. Empty if the user has no home.
std::filesystem::path user_cache_dir();

std::string lower_case(std::string text);

}  // namespace anymetal::settings
