#include "backend/cpu/checker/window.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/arithmetic.h"
#include "support/fail.h"
#include "support/files.h"

namespace anymetal::cpu {
namespace {

/// With the bytes a quarter of the way in, any 32-bit index of 16-byte elements stays inside.
constexpr std::size_t widest_margin = std::size_t{1} << 37;
constexpr std::size_t narrowest_margin = std::size_t{1} << 22;

Pages map_pages(std::size_t size, int protection, int flags) {
  void* start = ::mmap(nullptr, size, protection, flags | MAP_ANONYMOUS, -1, 0);
  return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start), {size}};
}

std::size_t system_page_size() {
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

[[noreturn]] void refuse_window(std::size_t size) {
  const std::string reason = last_system_error();
  fail<OutOfMemoryError>("the checker cannot map {} bytes apart from other memory: {}", size, reason);
}

}  // namespace

void Unmap::operator()(std::byte* start) const {
  ::munmap(start, size);
}

Pages map_showable(std::size_t size) {
  return map_pages(size, PROT_READ | PROT_WRITE, MAP_SHARED);
}

void Window::reserve(std::size_t size) {
  for (std::size_t margin = widest_margin; margin >= narrowest_margin; margin /= 2) {
    range_ = map_pages(margin + round_up(size, system_page_size()), PROT_READ, MAP_PRIVATE | MAP_NORESERVE);
    if (!range_) continue;
    data_ = range_.get() + margin / 4;
    return;
  }
  refuse_window(size);
}

Window::Window(std::size_t size) {
  reserve(size);
  if (::mprotect(data_, size, PROT_READ | PROT_WRITE) != 0) refuse_window(size);
}

Window::Window(std::uintptr_t address, std::size_t size) {
  const std::size_t lead = address % system_page_size();
  reserve(lead + size);
#ifdef __linux__
  // An old size of 0 asks for a second mapping of the same pages.
  void* pages = reinterpret_cast<void*>(address - lead);
  if (::mremap(pages, 0, lead + size, MREMAP_MAYMOVE | MREMAP_FIXED, data_) == MAP_FAILED) refuse_window(size);
#else
  throw DeviceError("only Linux can map memory twice");
#endif
  data_ += lead;
}

}  // namespace anymetal::cpu
