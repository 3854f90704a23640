#pragma once

#include "anymetal/planner.h"

namespace anymetal::memory {

/// For messages: "request 3", or "request 3 ('mask')".
std::string describe(std::span<const StorageRequest> requests, std::size_t index);

/// Throws ArgumentError for an alignment of 0, a lifetime that runs backwards, or an index that names no request.
void require_valid(std::span<const StorageRequest> requests);

}  // namespace anymetal::memory
