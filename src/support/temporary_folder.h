#pragma once

#include <filesystem>

namespace anymetal {

/// A new folder that only this user can enter. It is removed with all that it holds.
class TemporaryFolder {
 public:
  /// Throws CompileError, since only compiling needs one.
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace anymetal
