#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

#include "support/deadline.h"

namespace anymetal {

/// Runs jobs in order, on a thread that exists only while there are some.
class SerialWorker {
 public:
  /// Waits for the jobs and the thread, so no job may destroy its worker.
  ~SerialWorker();

  /// The job must not throw. It is run and destroyed with no lock held.
  void post(std::function<void()> job);

  /// Returns whether the jobs posted so far ended in time. A job of this worker does not wait.
  bool drain(const Deadline& deadline);

  bool is_current() const;

 private:
  void start_thread();
  void work();

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable job_ended_;
  std::deque<std::function<void()>> jobs_;
  std::uint64_t posted_ = 0;
  std::uint64_t ended_ = 0;
  bool has_thread_ = false;
  bool is_closing_ = false;
};

}  // namespace anymetal
