#pragma once

#include "backend/command.h"
#include "check/suppressions.h"

namespace anymetal::runtime {

/// Throws CheckError for a dispatch that this device takes and a Mac would not. Every device already has Apple's limits
/// on inline bytes, on buffer indices, and on the alignment of an argument's type.
void require_apple_limits(const backend::Command& command, const check::Suppressions& suppressions);

}  // namespace anymetal::runtime
