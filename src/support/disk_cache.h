#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "support/hash.h"

namespace anymetal {

/// Compiled code, kept between processes as one checksummed file per key. Safe across threads and processes.
///
/// The cache only ever saves time. A damaged entry is rebuilt, and a folder that cannot be written is only read. An
/// entry is code that will run, so one that another user could have written is ignored.
///
/// Storing evicts the least recently used entries to stay within the limit. Each other cache that writes to the folder
/// at the same time can add a sixteenth to that. Other files in the folder are neither counted nor touched.
class DiskCache {
 public:
  static constexpr std::size_t default_limit = std::size_t{1} << 30;

  /// An empty path keeps nothing, and a limit of 0 adds nothing.
  explicit DiskCache(std::filesystem::path folder, std::size_t limit_bytes = default_limit)
      : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  /// `key` must cover everything that affects what `build` returns.
  std::string get_or_build(const Digest& key, const std::function<std::string()>& build);

  /// For code that a driver compiles, and keeps in a cache of its own.
  void count_build() { ++builds_; }

  std::filesystem::path path_of(const Digest& key) const;
  std::uint64_t hits() const { return hits_; }
  std::uint64_t builds() const { return builds_; }

 private:
  std::optional<std::string> load(const Digest& key) const;
  void store(const Digest& key, const std::string& contents);

  std::filesystem::path folder_;
  std::size_t limit_bytes_;
  std::atomic<std::uint64_t> hits_ = 0;
  std::atomic<std::uint64_t> builds_ = 0;
  std::mutex sweep_mutex_;
  std::size_t room_until_sweep_ = 0;  ///< Bytes that may be stored before the folder is listed again.
};

}  // namespace anymetal
