#pragma once

#include <utility>

namespace anymetal::runtime {

/// Marks a scope in which the thread carries out submissions that others wait for. It must not run the user's
/// callbacks, which may block, nor wait for the runtime's other threads, which may be waiting for it.
class NoUserCode {
 public:
  NoUserCode() : was_active_(std::exchange(is_active_, true)) {}
  NoUserCode(const NoUserCode&) = delete;
  NoUserCode& operator=(const NoUserCode&) = delete;
  ~NoUserCode() { is_active_ = was_active_; }

  static bool is_active() { return is_active_; }

 private:
  static inline thread_local bool is_active_ = false;
  bool was_active_;
};

}  // namespace anymetal::runtime
