#pragma once

#include "anymetal/anymetal.h"
#include "support/failure_reports.h"

namespace anymetal::llm {

/// Makes the commands that this thread gives from now on succeed or fail as one.
///
/// A stream skips what follows a failed command only until the failure is reported, which another thread's
/// `Device::synchronize` may do at any time. The rest would then run on wrong data.
class FailureWatch {
 public:
  explicit FailureWatch(const Device& device) : stream_(device.stream()) {}

  /// If this returns, the last command fails whenever an earlier one does. It waits only if something has failed.
  void require_unbroken() const {
    if (failure_reports != known_reports_) stream_.synchronize();
  }

  /// Throws unless all have succeeded.
  void wait() const {
    const Event ended;
    stream_.signal(ended, 1);
    ended.wait(1);
    require_unbroken();
  }

 private:
  Stream stream_;
  std::uint64_t known_reports_ = failure_reports;
};

}  // namespace anymetal::llm
