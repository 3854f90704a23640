#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <set>

#include "backend/failure.h"

namespace anymetal::runtime {

struct Submission;

/// The submissions of a device's queues that have not ended, by number. The scheduler's lock guards it.
struct Backlog {
  std::set<std::uint64_t> unfinished;
  /// Those that the histories do not know of yet.
  std::map<std::uint64_t, const Submission*> held;
  std::atomic<bool> has_held = false;  ///< May be read without the lock.
  /// In order. One that has been reported may be gone.
  std::deque<backend::FailurePtr> failures;
};

}  // namespace anymetal::runtime
