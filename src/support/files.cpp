#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "support/fail.h"

namespace anymetal {
namespace {

bool write_all(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = ::write(descriptor, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) contents.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace

std::string last_system_error() {
  return std::generic_category().message(errno);
}

std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string contents;
  std::array<char, 1 << 14> chunk{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    const std::string reason = last_system_error();
    fail<ArgumentError>("cannot read '{}': {}", path.string(), reason);
  }
  return contents;
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  std::string partial = path.string() + ".XXXXXX";
  const int descriptor = ::mkostemp(partial.data(), O_CLOEXEC);
  const bool written = descriptor >= 0 && write_all(descriptor, contents);
  const bool closed = descriptor >= 0 && ::close(descriptor) == 0;
  if (written && closed && std::rename(partial.c_str(), path.c_str()) == 0) return;

  const std::string reason = last_system_error();
  if (descriptor >= 0) ::unlink(partial.c_str());
  fail<Error>("cannot write '{}': {}", path.string(), reason);
}

}  // namespace anymetal
