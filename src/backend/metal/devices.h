#pragma once

#include <vector>

#include "anymetal/device.h"
#include "backend/metal/apple.h"

// These need a Pool.
namespace anymetal::metal {

/// The GPUs that the backend can use, best first. Throws DeviceError with the reason if there is none.
std::vector<Owned<MTL::Device>> usable_devices();

DeviceInfo describe(MTL::Device& device, unsigned ordinal);

/// metal-cpp offers Managed storage on every system, but only macOS has it.
bool has_managed_storage(MTL::Device& device);

/// Whether the system is at least that macOS, or the iOS of the same year.
bool system_is_at_least(int macos, int ios, MTL::Device& device);

}  // namespace anymetal::metal
