#include "backend/cpu/memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "backend/cpu/checker/window.h"

namespace anymetal::cpu {
namespace {

struct Free {
  void operator()(std::byte* bytes) const { std::free(bytes); }
};
using Bytes = std::unique_ptr<std::byte, Free>;

Bytes allocate_bytes(std::size_t size) {
  constexpr std::size_t huge_page = 2 << 20;
  void* address = nullptr;
  if (::posix_memalign(&address, size >= huge_page ? huge_page : backend::memory_alignment, size) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  // Streaming a model's weights through small pages is bound by TLB misses.
  if (size >= huge_page) ::madvise(address, size - size % huge_page, MADV_HUGEPAGE);
#endif
  return Bytes(static_cast<std::byte*>(address));
}

struct OwnedMemory final : backend::Memory {
  Bytes bytes;
  Bytes mirror;
};

/// Linux allows a process 65,530 mappings by default.
constexpr int most_showable = 16384;
std::atomic<int> showable_count = 0;

struct ShowableMemory final : backend::Memory {
  ShowableMemory() { ++showable_count; }
  ~ShowableMemory() override { --showable_count; }

  Pages pages;
  Bytes mirror;
};

template <class Memory>
std::unique_ptr<backend::Memory> complete(std::unique_ptr<Memory> memory, std::byte* bytes, std::size_t size,
                                          bool mirrored) {
  if (mirrored) memory->mirror = allocate_bytes(size);
  memory->address = reinterpret_cast<std::uintptr_t>(bytes);
  memory->host = mirrored ? memory->mirror.get() : bytes;
  memory->mirrored = mirrored;
  if (bytes == nullptr || memory->host == nullptr) return nullptr;
  return memory;
}

}  // namespace

std::unique_ptr<backend::Memory> allocate_memory(std::size_t size, bool mirrored) {
  auto memory = std::make_unique<OwnedMemory>();
  memory->bytes = allocate_bytes(size);
  std::byte* const bytes = memory->bytes.get();
  return complete(std::move(memory), bytes, size, mirrored);
}

std::unique_ptr<backend::Memory> allocate_showable(std::size_t size, bool mirrored) {
  if (showable_count >= most_showable) return allocate_memory(size, mirrored);
  auto memory = std::make_unique<ShowableMemory>();
  memory->pages = map_showable(size);
  std::byte* const bytes = memory->pages.get();
  return complete(std::move(memory), bytes, size, mirrored);
}

bool is_showable(const backend::Memory& memory) {
  return dynamic_cast<const ShowableMemory*>(&memory) != nullptr;
}

backend::Import borrow_memory(std::uintptr_t address) {
  backend::Import result{std::make_unique<backend::Memory>(), address % backend::memory_alignment};
  result.memory->address = address - result.offset;
  result.memory->host = reinterpret_cast<std::byte*>(result.memory->address);
  return result;
}

}  // namespace anymetal::cpu
