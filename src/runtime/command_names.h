#pragma once

#include <cstddef>
#include <string_view>

#include "backend/command.h"

// What reports, traces and graphs call things. The names last as long as the device.
namespace anymetal::runtime {

/// A dispatch has its kernel's.
std::string_view name_of(const backend::Command& command);

/// The parameter, or the part that the binding plays in a transfer.
std::string_view name_of_binding(const backend::Command& command, std::size_t binding);

/// Such as "write after read", for two uses of which one writes.
std::string_view name_of_hazard(bool earlier_writes, bool later_writes);

}  // namespace anymetal::runtime
