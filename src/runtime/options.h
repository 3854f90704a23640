#pragma once

#include <array>
#include <string>
#include <string_view>

#include "anymetal/device.h"
#include "backend/backend.h"

// The environment is read once, on the first call that succeeds.
namespace anymetal::runtime {

/// Fills in the environment and the defaults, and validates the result.
DeviceOptions resolve_options(DeviceOptions options);

/// ANYMETAL_DEVICE, or empty.
const std::string& default_device_name();

// What the environment and messages call the values of each mode, in their order.
inline constexpr std::array<std::string_view, 3> storage_names{"private", "shared", "managed"};
inline constexpr std::array<std::string_view, 2> dispatch_names{"concurrent", "serial"};
inline constexpr std::array<std::string_view, 3> hazards_names{"ranges", "buffers", "manual"};
inline constexpr std::array<std::string_view, 2> references_names{"unretained", "retained"};

inline std::string_view name_of(Storage storage) {
  return storage_names.at(static_cast<std::size_t>(storage));
}

/// Where there is no Managed memory, Shared takes its place.
inline Storage supported_storage(Storage storage, const backend::MemoryTraits& traits) {
  return storage == Storage::Managed && !traits.has_managed ? Storage::Shared : storage;
}

}  // namespace anymetal::runtime
