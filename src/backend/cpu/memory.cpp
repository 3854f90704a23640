#include "backend/cpu/memory.h"

#include <sys/mman.h>

#include <cstdlib>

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

}  // namespace

std::unique_ptr<backend::Memory> allocate_memory(std::size_t size, bool mirrored) {
  auto memory = std::make_unique<OwnedMemory>();
  memory->bytes = allocate_bytes(size);
  if (mirrored) memory->mirror = allocate_bytes(size);
  memory->address = reinterpret_cast<std::uintptr_t>(memory->bytes.get());
  memory->host = mirrored ? memory->mirror.get() : memory->bytes.get();
  memory->mirrored = mirrored;
  if (!memory->bytes || memory->host == nullptr) return nullptr;
  return memory;
}

backend::Import borrow_memory(std::uintptr_t address) {
  backend::Import result{std::make_unique<backend::Memory>(), address % backend::memory_alignment};
  result.memory->address = address - result.offset;
  result.memory->host = reinterpret_cast<std::byte*>(result.memory->address);
  return result;
}

}  // namespace anymetal::cpu
