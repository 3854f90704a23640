#pragma once

#include <span>

#include "backend/backend.h"
#include "support/thread_pool.h"

namespace anymetal::cpu {

/// Runs a list of commands to its end. Neighbouring dispatches with no edge between them share the pool.
void execute(std::span<const backend::Command> commands, ThreadPool& pool);

}  // namespace anymetal::cpu
