#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string_view>

#include "anymetal/timeout.h"
#include "support/fail.h"

namespace anymetal {

/// The end of a timeout that started when this was made, so that several waits can share it.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  Deadline() = default;
  explicit Deadline(Timeout timeout) {
    // Anything longer could overflow the clock, and means for ever.
    if (timeout && *timeout < std::chrono::years(100)) end_ = Clock::now() + *timeout;
  }

  bool is_finite() const { return end_.has_value(); }
  bool has_passed() const { return end_ && Clock::now() >= *end_; }

  /// Returns whether `done()` came true in time.
  template <class Predicate>
  bool wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Predicate done) const {
    if (end_) return changed.wait_until(lock, *end_, done);
    changed.wait(lock, done);
    return true;
  }

  [[noreturn]] static void miss(std::string_view awaited) { fail<TimeoutError>("timed out waiting for {}", awaited); }

 private:
  std::optional<Clock::time_point> end_;
};

}  // namespace anymetal
