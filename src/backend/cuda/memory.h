#pragma once

#include <memory>
#include <span>

#include "backend/backend.h"
#include "backend/cuda/gpu.h"

namespace anymetal::cuda {

using backend::address_of;

// These do what the backend's functions of the same names do.
std::unique_ptr<backend::Memory> allocate(const Gpu& gpu, std::size_t size, Storage storage, bool cached);
backend::Import import_host(const Gpu& gpu, std::span<std::byte> bytes, bool writable);
backend::Import import_native(const Gpu& gpu, const NativeHandle& handle, std::size_t size);
bool can_transfer(const backend::Command& command);

}  // namespace anymetal::cuda
