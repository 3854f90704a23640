#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace anymetal {

/// A whole file, mapped read-only for the life of this object.
class MappedFile {
 public:
  /// Throws ArgumentError with the path and the system's reason.
  explicit MappedFile(std::filesystem::path path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return {data_, size_}; }

  /// Drops a part of `bytes()` from the process's resident memory. It stays readable.
  void evict(std::span<const std::byte> part) const;

 private:
  std::filesystem::path path_;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace anymetal
