#pragma once

#include <cstdint>

#include "runtime/timeline.h"

// A submission's life once no event holds it: it goes to its queue's stream, runs its host call, and signals.
namespace anymetal::runtime::scheduler {

/// Releases the scheduler's lock, then the submissions that became ready under it, and those that they make ready.
void release_ready(Timeline& timeline);

/// The number of the submission whose host call this thread is running, or 0.
std::uint64_t current_host_call();

}  // namespace anymetal::runtime::scheduler
