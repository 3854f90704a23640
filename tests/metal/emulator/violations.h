#pragma once

#include <fmt/core.h>

#include <string>

#include "rule.h"

namespace anymetal::metal_emulator {

/// While this lives, the thread's violations name the method in which they were found.
class CurrentMethod {
 public:
  CurrentMethod(const std::string& class_name, const std::string& selector);
  ~CurrentMethod();
  CurrentMethod(const CurrentMethod&) = delete;
  CurrentMethod& operator=(const CurrentMethod&) = delete;

  std::string describe() const;

 private:
  const std::string& class_name_;
  const std::string& selector_;
  const CurrentMethod* outer_;
};

void record_violation(Rule rule, fmt::string_view format, fmt::format_args args);

/// Prints a violation and keeps it for `take_violations`. It may be called with or without the lock.
template <class... Args>
void report(Rule rule, fmt::format_string<const Args&...> format, const Args&... args) {
  record_violation(rule, format, fmt::make_format_args(args...));
}

/// Returns `obeyed`, and reports the rule if that is false.
template <class... Args>
bool check(bool obeyed, Rule rule, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!obeyed) record_violation(rule, format, fmt::make_format_args(args...));
  return obeyed;
}

}  // namespace anymetal::metal_emulator
