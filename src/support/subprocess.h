#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace anymetal {

/// Both are empty if the host ignores SIGCHLD or reaps children itself.
struct ProcessEnd {
  std::optional<int> exit_code;
  std::optional<int> signal;
};

/// Searches PATH, unless the name has a slash.
std::optional<std::filesystem::path> find_program(const std::string& name);

/// Runs `command`, whose first word is a path, without a shell, and waits for it. Its output and errors go to `log`,
/// in the C locale. Throws CompileError if it cannot be started.
ProcessEnd run_process(const std::vector<std::string>& command, const std::filesystem::path& log);

}  // namespace anymetal
