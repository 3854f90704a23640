#pragma once

#include "memory/parts.h"

namespace anymetal::memory {

/// A quick packing, whose time grows as n log n.
Offsets pack_greedily(const Part& part);

}  // namespace anymetal::memory
