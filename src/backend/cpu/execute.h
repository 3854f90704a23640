#pragma once

#include <functional>
#include <random>
#include <span>

#include "backend/backend.h"
#include "support/thread_pool.h"

namespace anymetal::cpu {

/// Takes what the checker finds. It is empty on a device that does not check.
using OnFinding = std::function<void(Finding)>;

/// Runs a list of commands to its end. Neighbouring dispatches with no edge between them share the pool.
void execute(std::span<const backend::Command> commands, ThreadPool& pool, const OnFinding& on_finding);

/// Runs them one by one, each drawn from those whose edges allow it.
void execute_shuffled(std::span<const backend::Command> commands, ThreadPool& pool, const OnFinding& on_finding,
                      std::mt19937& random);

}  // namespace anymetal::cpu
