#pragma once

#include "backend/backend.h"
#include "backend/metal/gpu.h"

namespace anymetal::metal {

/// All of one MTLBuffer.
class Memory final : public backend::Memory {
 public:
  Memory(Gpu& gpu, Owned<MTL::Buffer> buffer);
  ~Memory() override;

  MTL::Buffer* buffer() const { return buffer_.get(); }
  std::size_t length() const { return length_; }

 private:
  Gpu& gpu_;
  Owned<MTL::Buffer> buffer_;
  std::size_t length_;
};

/// Nil for none, and for an empty import.
MTL::Buffer* buffer_of(const backend::Memory* memory);

// As in backend::Backend. These need a Pool.
std::unique_ptr<backend::Memory> allocate(Gpu& gpu, std::size_t size, Storage storage, bool cached);
backend::Import import_host(Gpu& gpu, std::span<std::byte> bytes);
backend::Import import_native(Gpu& gpu, const NativeHandle& handle, std::size_t size);

}  // namespace anymetal::metal
