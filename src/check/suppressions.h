#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "anymetal/check.h"

namespace anymetal::check {

/// The findings that the user knows of: see DeviceOptions::suppress.
class Suppressions {
 public:
  /// Throws ArgumentError for a rule that cannot be understood.
  explicit Suppressions(std::span<const std::string> rules);

  bool covers(const Finding& finding) const;
  /// Throws CheckError, unless a rule covers the finding.
  void raise(Finding finding) const;

 private:
  struct Rule {
    std::optional<Finding::Kind> kind;
    std::string place;
  };

  std::vector<Rule> rules_;
};

}  // namespace anymetal::check
