#include "buffer_memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "violations.h"

#ifdef __SANITIZE_THREAD__
extern "C" {
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
void AnnotateIgnoreWritesBegin(const char* file, int line);
void AnnotateIgnoreWritesEnd(const char* file, int line);
}
#endif

namespace anymetal::metal_emulator {
namespace {

/// A driver moves whole pages while other threads use other bytes of them. That is no race of the caller's.
struct [[maybe_unused]] HiddenFromRaceDetector {
#ifdef __SANITIZE_THREAD__
  HiddenFromRaceDetector() {
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  }
  ~HiddenFromRaceDetector() {
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  }
#endif
};

}  // namespace

std::size_t page_size() {
  return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

Memory::Memory(StorageMode mode, std::size_t length, std::byte* host) : mode_(mode), length_(length) {
  if (mode != StorageMode::gpu_private) cpu_ = host != nullptr ? host : allocate_copy();
  gpu_ = mode == StorageMode::shared ? cpu_ : allocate_copy();
  if (mode != StorageMode::managed) return;
  agreed_ = allocate_copy();
  if (host != nullptr) upload({0, length});
}

std::byte* Memory::allocate_copy() {
  // An odd multiple of the alignment exposes a caller that counts on more.
  constexpr std::size_t alignment = 256;
  if (length_ > PTRDIFF_MAX - 2 * alignment) throw std::bad_alloc();
  void* start = allocations_.emplace_back(std::calloc(length_ + 2 * alignment, 1)).get();
  if (start == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(start) + (alignment - reinterpret_cast<std::uintptr_t>(start)) % (2 * alignment);
}

bool Memory::check_contains(Range range) const {
  return check(range.location <= length_ && range.length <= length_ - range.location, Rule::out_of_bounds,
               "{} bytes at offset {} do not fit a buffer of {}", range.length, range.location, length_);
}

bool Memory::has_changed(const std::byte* copy, Range range) const {
  const HiddenFromRaceDetector hidden;
  return std::memcmp(copy + range.location, agreed_ + range.location, range.length) != 0;
}

bool Memory::gpu_has_written() {
  return gpu_may_have_written_ && has_changed(gpu_, {0, length_});
}

void Memory::upload(Range range) {
  if (range.length == 0) return;
  check(range.length == length_ || !gpu_has_written(), Rule::unsynchronized_writes,
        "the CPU wrote {} bytes at offset {} of a Managed buffer of {}, whose GPU writes were not synchronised",
        range.length, range.location, length_);
  const std::size_t page = page_size();
  const std::size_t begin = range.location / page * page;
  const std::size_t end = std::min(length_, (range.location + range.length + page - 1) / page * page);
  const HiddenFromRaceDetector hidden;
  std::memcpy(agreed_ + begin, cpu_ + begin, end - begin);
  std::memcpy(gpu_ + begin, agreed_ + begin, end - begin);
}

void Memory::synchronize() {
  if (!gpu_has_written()) return;
  check(!has_changed(cpu_, {0, length_}), Rule::unsynchronized_writes,
        "synchronising a Managed buffer of {} bytes overwrites what the CPU wrote to it", length_);
  const HiddenFromRaceDetector hidden;
  std::memcpy(agreed_, gpu_, length_);
  std::memcpy(cpu_, agreed_, length_);
  gpu_may_have_written_ = false;
}

void Memory::check_uploaded(Range range) const {
  check(!has_changed(cpu_, range), Rule::missing_did_modify,
        "the GPU reads {} bytes at offset {} of a Managed buffer, which the CPU changed without didModifyRange",
        range.length, range.location);
}

}  // namespace anymetal::metal_emulator
