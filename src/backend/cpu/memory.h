#pragma once

#include <cstddef>
#include <memory>

#include "backend/backend.h"

namespace anymetal::cpu {

/// Returns null when memory is exhausted.
std::unique_ptr<backend::Memory> allocate_memory(std::size_t size, bool mirrored);

/// Memory that belongs to someone else.
backend::Import borrow_memory(std::uintptr_t address);

}  // namespace anymetal::cpu
