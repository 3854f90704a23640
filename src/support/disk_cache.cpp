#include "support/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include "anymetal/error.h"
#include "support/files.h"

namespace anymetal {
namespace {

// An entry is this checksum followed by the contents. Covering the key catches an entry under the wrong name.
std::string checksum(Digest key, std::string_view contents) {
  return key.add(contents).hex();
}

bool only_we_can_write(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && (status.st_uid == ::geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::string DiskCache::get_or_build(const Digest& key, const std::function<std::string()>& build) {
  if (std::optional<std::string> stored = load(key)) {
    ++hits_;
    return std::move(*stored);
  }
  std::string contents = build();
  ++builds_;
  store(key, contents);
  return contents;
}

std::optional<std::string> DiskCache::load(const Digest& key) const {
  const std::string name = key.hex();
  if (folder_.empty() || !only_we_can_write(folder_) || !only_we_can_write(folder_ / name)) return std::nullopt;
  try {
    const std::string entry = read_file(folder_ / name);
    if (entry.size() < name.size()) return std::nullopt;
    std::string contents = entry.substr(name.size());
    if (entry.starts_with(checksum(key, contents))) return contents;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(const Digest& key, const std::string& contents) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  if (std::filesystem::create_directories(folder_, ignored)) {
    std::filesystem::permissions(folder_, std::filesystem::perms::owner_all, ignored);
  }
  if (!only_we_can_write(folder_)) return;
  try {
    write_file(folder_ / key.hex(), checksum(key, contents) + contents);
  } catch (const Error&) {
    return;  // The caller has its code; the next process compiles again.
  }
}

}  // namespace anymetal
