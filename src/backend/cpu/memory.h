#pragma once

#include <cstddef>
#include <memory>

#include "backend/backend.h"

namespace anymetal::cpu {

/// Returns null when memory is exhausted.
std::unique_ptr<backend::Memory> allocate_memory(std::size_t size, bool mirrored);

/// Likewise, but so that the checker can show it in a Window, as long as the system has mappings to spare.
std::unique_ptr<backend::Memory> allocate_showable(std::size_t size, bool mirrored);
bool is_showable(const backend::Memory& memory);

/// Memory that belongs to someone else.
backend::Import borrow_memory(std::uintptr_t address);

}  // namespace anymetal::cpu
