#pragma once

#include <string>

#include "anymetal/device.h"

// The environment is read once, on the first call that succeeds.
namespace anymetal::runtime {

/// Fills in the environment and the defaults, and validates the result.
DeviceOptions resolve_options(DeviceOptions options);

/// ANYMETAL_DEVICE, or empty.
const std::string& default_device_name();

}  // namespace anymetal::runtime
