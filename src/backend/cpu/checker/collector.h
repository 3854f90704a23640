#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "check/findings.h"
#include "check/suppressions.h"

namespace anymetal::cpu {

/// Sorts a device's findings into errors, warnings and those that the user knows of. Any thread may use it.
class Collector {
 public:
  explicit Collector(std::span<const std::string> suppressions) : suppressions_(suppressions) {}

  void add(Finding finding, std::vector<Finding>& errors) {
    if (suppressions_.covers(finding)) return;
    const std::lock_guard lock(mutex_);
    std::vector<Finding>& list = finding.is_warning() ? warnings_ : errors;
    check::fold(list, std::move(finding));
  }

  std::vector<Finding> take_warnings() {
    const std::lock_guard lock(mutex_);
    return std::exchange(warnings_, {});
  }

 private:
  check::Suppressions suppressions_;
  std::mutex mutex_;
  std::vector<Finding> warnings_;
};

}  // namespace anymetal::cpu
