#pragma once

#include <memory>

#include "runtime/block.h"

namespace anymetal::runtime {

class DeviceState;

/// Gives imported memory back to its owner once no command uses it. It never waits, and takes the device's lock.
void release_import(DeviceState& device, std::unique_ptr<Block> block) noexcept;

}  // namespace anymetal::runtime
