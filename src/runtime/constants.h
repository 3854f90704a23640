#pragma once

#include "anymetal/module.h"
#include "msl/module.h"

namespace anymetal::runtime {

/// Looks each constant up and gives it its declared type. Throws ArgumentError.
msl::ConstantValues resolve_constants(const Module& module, const Constants& constants);

}  // namespace anymetal::runtime
