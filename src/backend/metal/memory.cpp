#include "backend/metal/memory.h"

#include <unistd.h>

#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal::metal {
namespace {

/// Just under the system's usual limit, past which Metal's behaviour is not documented.
constexpr std::size_t most_live_buffers = 499'000;

/// Keeps the GPU's addresses apart from the host's.
constexpr std::uint64_t private_address_bit = std::uint64_t{1} << 62;

MTL::ResourceOptions options_for(const Gpu& gpu, Storage storage, bool cached) {
  MTL::ResourceOptions options =
      gpu.tracks_hazards() ? MTL::ResourceHazardTrackingModeTracked : MTL::ResourceHazardTrackingModeUntracked;
  if (storage == Storage::Private) return options | MTL::ResourceStorageModePrivate;
  if (!cached) options |= MTL::ResourceCPUCacheModeWriteCombined;
  return options | (storage == Storage::Managed ? MTL::ResourceStorageModeManaged : MTL::ResourceStorageModeShared);
}

}  // namespace

Memory::Memory(Gpu& gpu, Owned<MTL::Buffer> buffer)
    : gpu_(gpu), buffer_(std::move(buffer)), length_(buffer_->length()) {
  // Two buffers over the same pages have different addresses on the GPU, so the host's address names the bytes.
  address = buffer_->storageMode() == MTL::StorageModePrivate ? buffer_->gpuAddress() | private_address_bit
                                                              : reinterpret_cast<std::uintptr_t>(buffer_->contents());
  ++gpu_.live_buffers;
}

Memory::~Memory() {
  const Pool pool;
  buffer_.reset();
  --gpu_.live_buffers;
}

MTL::Buffer* buffer_of(const backend::Memory* memory) {
  const auto* ours = dynamic_cast<const Memory*>(memory);
  return ours == nullptr ? nullptr : ours->buffer();
}

std::unique_ptr<backend::Memory> allocate(Gpu& gpu, std::size_t size, Storage storage, bool cached) {
  if (size > gpu.device->maxBufferLength() || gpu.live_buffers >= most_live_buffers) return nullptr;
  Owned<MTL::Buffer> buffer = NS::TransferPtr(gpu.device->newBuffer(size, options_for(gpu, storage, cached)));
  if (!buffer) return nullptr;
  auto memory = std::make_unique<Memory>(gpu, std::move(buffer));
  if (storage != Storage::Private) memory->host = reinterpret_cast<std::byte*>(memory->address);
  memory->mirrored = memory->mirrors_whole = storage == Storage::Managed;
  return memory;
}

backend::Import import_host(Gpu& gpu, std::span<std::byte> bytes) {
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
  const std::size_t most = gpu.device->maxBufferLength();
  if (bytes.size() > most || round_up(offset + bytes.size(), page) > most) {
    fail<ArgumentError>("cannot import {} bytes: their pages pass the {} bytes that a buffer on {} can have",
                        bytes.size(), most, gpu.info.name);
  }
  if (gpu.live_buffers >= most_live_buffers) {
    fail<OutOfMemoryError>("cannot import: {} has {} buffers, which is Metal's limit", gpu.info.name,
                           most_live_buffers);
  }
  std::byte* const first_page = bytes.data() - offset;
  Owned<MTL::Buffer> buffer = NS::TransferPtr(gpu.device->newBuffer(first_page, round_up(offset + bytes.size(), page),
                                                                    options_for(gpu, Storage::Shared, true), nullptr));
  if (!buffer) {
    fail<ArgumentError>("Metal cannot use the {} bytes at {:#x}; they must be mapped, and lie in one region",
                        bytes.size(), reinterpret_cast<std::uintptr_t>(bytes.data()));
  }
  gpu.has_imported = true;
  auto memory = std::make_unique<Memory>(gpu, std::move(buffer));
  memory->host = first_page;
  memory->address = reinterpret_cast<std::uintptr_t>(first_page);
  return {std::move(memory), offset};
}

backend::Import import_native(Gpu& gpu, const NativeHandle& handle, std::size_t size) {
  if (handle.kind != NativeHandle::Kind::MetalBuffer) {
    throw ArgumentError("Metal imports MTLBuffer objects, not pointers; for host memory use import_host");
  }
  auto* const buffer = reinterpret_cast<MTL::Buffer*>(handle.value);
  if (buffer->device()->registryID() != gpu.device->registryID()) {
    fail<ArgumentError>("the MTLBuffer belongs to '{}', not to {}", text_of(buffer->device()->name()), gpu.info.name);
  }
  if (handle.offset + size > buffer->length()) {
    fail<ArgumentError>("cannot import {} bytes from offset {} of an MTLBuffer of {} bytes", size, handle.offset,
                        buffer->length());
  }
  gpu.has_imported = true;
  return {std::make_unique<Memory>(gpu, NS::RetainPtr(buffer)), handle.offset};
}

}  // namespace anymetal::metal
