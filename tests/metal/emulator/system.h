// The operating system that the emulator poses as.
#pragma once

#include "object.h"

namespace anymetal::metal_emulator {

bool is_macos();
/// Compares the major version of whichever system it is.
bool is_at_least(long macos, long ios);

Handle* process_info();

}  // namespace anymetal::metal_emulator
