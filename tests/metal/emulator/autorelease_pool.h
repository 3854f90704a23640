#pragma once

#include "object.h"

namespace anymetal::metal_emulator {

/// The pool becomes the calling thread's innermost one.
Handle* new_autorelease_pool();

/// With no pool, this is a violation and the object is kept for ever.
void add_to_innermost_pool(std::shared_ptr<Object> object);

}  // namespace anymetal::metal_emulator
