#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "support/hash.h"

namespace anymetal {

/// Compiled code, kept between processes as one checksummed file per key. Safe across threads and processes.
///
/// The cache only ever saves time. A damaged entry is rebuilt, and a folder that cannot be written is only read. An
/// entry is code that will run, so one that another user could have written is ignored.
class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// `key` must cover everything that affects what `build` returns.
  std::string get_or_build(const Digest& key, const std::function<std::string()>& build);

  std::uint64_t hits() const { return hits_; }
  std::uint64_t builds() const { return builds_; }

 private:
  std::optional<std::string> load(const Digest& key) const;
  void store(const Digest& key, const std::string& contents) const;

  std::filesystem::path folder_;
  std::atomic<std::uint64_t> hits_ = 0;
  std::atomic<std::uint64_t> builds_ = 0;
};

}  // namespace anymetal
