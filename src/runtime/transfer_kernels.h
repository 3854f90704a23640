#pragma once

#include <cstddef>

#include "anymetal/module.h"
#include "backend/command.h"

namespace anymetal::runtime {

class DeviceState;

inline bool is_transfer(const backend::Command& command) {
  return std::holds_alternative<backend::Copy>(command.action) || std::holds_alternative<backend::Fill>(command.action);
}

/// For a transfer whose memory is known: the bytes that a built-in kernel would move at a time, or 0 if the device's
/// own commands can do it.
std::size_t kernel_unit_for(const DeviceState& device, const backend::Command& transfer);

/// Makes a transfer a dispatch, which starts with the same bindings. It may compile.
void lower_to_kernel(DeviceState& device, backend::Command& transfer, std::size_t unit);

const Module& transfer_kernels();

}  // namespace anymetal::runtime
