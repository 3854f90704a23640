#pragma once

#include <vector>

#include "backend/cpu/checker/watcher.h"

namespace anymetal::cpu {

/// Puts the faults of a launch into the user's terms.
std::vector<Finding> explain(const Faults& faults, const Watcher::Job& job);

}  // namespace anymetal::cpu
