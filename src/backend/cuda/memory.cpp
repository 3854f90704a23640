#include "backend/cuda/memory.h"

#include "backend/cuda/pinning.h"
#include "support/fail.h"

namespace anymetal::cuda {
namespace {

struct Memory final : backend::Memory {
  explicit Memory(ContextObject* owner) : context(owner) {}

  ~Memory() override {
    const ContextScope scope(context);
    if (owned_device != 0) api().free(owned_device);
    if (owned_host != nullptr) api().host_free(owned_host);
    pins.reset();
  }

  ContextObject* context;
  Address owned_device = 0;
  void* owned_host = nullptr;
  std::unique_ptr<Pins> pins;
  bool is_on_host = false;
  /// The driver's copies and fills refuse a range that spans two registrations.
  bool is_one_piece = true;
};

const Memory& memory_of(const backend::Binding& binding) {
  return static_cast<const Memory&>(*binding.memory);
}

backend::Import place(std::unique_ptr<Memory> memory, Address address) {
  const std::size_t offset = address % backend::memory_alignment;
  memory->address = address - offset;
  return {std::move(memory), offset};
}

}  // namespace

std::unique_ptr<backend::Memory> allocate(const Gpu& gpu, std::size_t size, Storage storage, bool cached) {
  const ContextScope scope(gpu.context);
  auto memory = std::make_unique<Memory>(gpu.context);
  Status status = 0;
  if (storage != Storage::Shared) status = api().allocate(&memory->owned_device, size);
  if (storage != Storage::Private && status == 0) {
    const unsigned flags = host_memory_portable_and_mapped | (cached ? 0 : host_memory_write_combined);
    status = api().host_allocate(&memory->owned_host, size, flags);
  }
  Address address = memory->owned_device;
  if (storage == Storage::Shared && status == 0) status = api().host_device_address(&address, memory->owned_host, 0);
  if (status == status_out_of_memory) return nullptr;
  if (status != 0) throw_status(status, fmt::format("allocate {} bytes", size));
  memory->address = address;
  memory->host = static_cast<std::byte*>(memory->owned_host);
  memory->mirrored = storage == Storage::Managed;
  memory->is_on_host = storage == Storage::Shared;
  memory->waits_to_free = true;
  return memory;
}

backend::Import import_host(const Gpu& gpu, std::span<std::byte> bytes, bool writable) {
  const ContextScope scope(gpu.context);
  auto memory = std::make_unique<Memory>(gpu.context);
  memory->pins = std::make_unique<Pins>(bytes, writable);
  memory->is_on_host = true;
  memory->is_one_piece = memory->pins->is_one_piece();
  memory->waits_to_free = true;
  backend::Import result = place(std::move(memory), reinterpret_cast<std::uintptr_t>(bytes.data()));
  result.memory->host = reinterpret_cast<std::byte*>(result.memory->address);
  return result;
}

backend::Import import_native(const Gpu& gpu, const NativeHandle& handle, std::size_t size) {
  if (handle.kind != NativeHandle::Kind::CudaPointer) {
    fail<ArgumentError>("{} imports CUDA pointers; for host memory, use import_host", gpu.info.name);
  }
  const ContextScope scope(gpu.context);
  const Address first = handle.value + handle.offset;
  int type = 0;
  for (const Address address : {first, first + size - 1}) {
    int ordinal = 0;
    if (api().pointer_attribute(&type, PointerAttribute::MemoryType, address) != 0 ||
        api().pointer_attribute(&ordinal, PointerAttribute::DeviceOrdinal, address) != 0) {
      fail<ArgumentError>("cannot import {} bytes at {:#x}: CUDA has no memory at {:#x}", size, first, address);
    }
    if (type != memory_type_host && fmt::format("cuda:{}", ordinal) != gpu.info.name) {
      fail<ArgumentError>("the memory at {:#x} belongs to cuda:{}, not to {}", address, ordinal, gpu.info.name);
    }
  }
  auto memory = std::make_unique<Memory>(gpu.context);
  memory->is_on_host = type == memory_type_host;
  memory->is_one_piece = !memory->is_on_host;
  return place(std::move(memory), first);
}

bool can_transfer(const backend::Command& command) {
  const backend::Binding& first = command.bindings.front();
  const backend::Binding& last = command.bindings.back();
  if (!memory_of(first).is_one_piece || !memory_of(last).is_one_piece) return false;
  if (const auto* fill = std::get_if<backend::Fill>(&command.action)) {
    return (address_of(first) | first.size) % fill->period() == 0;
  }
  // From host to host, the driver would block the caller until the stream is idle.
  return !memory_of(first).is_on_host || !memory_of(last).is_on_host;
}

}  // namespace anymetal::cuda
