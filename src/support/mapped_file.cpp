#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/fail.h"
#include "support/files.h"

namespace anymetal {

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  std::string problem;
  struct stat status{};
  if (descriptor < 0 || ::fstat(descriptor, &status) != 0) {
    problem = last_system_error();
  } else if (!S_ISREG(status.st_mode)) {
    problem = "it is not a regular file";
  } else if (status.st_size > 0) {
    size_ = static_cast<std::size_t>(status.st_size);
    void* mapping = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapping == MAP_FAILED) problem = last_system_error();
    data_ = static_cast<std::byte*>(mapping);
  }
  if (descriptor >= 0) ::close(descriptor);
  if (!problem.empty()) fail<ArgumentError>("cannot read '{}': {}", path_.string(), problem);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

void MappedFile::evict(std::span<const std::byte> part) const {
  if (part.empty()) return;
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<std::size_t>(part.data() - data_);
  ::madvise(data_ + offset - offset % page, part.size() + offset % page, MADV_DONTNEED);
}

}  // namespace anymetal
