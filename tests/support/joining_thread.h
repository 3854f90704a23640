#pragma once

#include <concepts>
#include <thread>
#include <utility>

namespace anymetal::testing {

/// A thread that its destructor waits for. Apple's libc++ was late to get std::jthread.
class JoiningThread {
 public:
  template <std::invocable Body>
  explicit JoiningThread(Body body) : thread_(std::move(body)) {}
  JoiningThread(JoiningThread&&) noexcept = default;
  ~JoiningThread() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::thread thread_;
};

}  // namespace anymetal::testing
