#include "violations.h"

#include <cstdio>
#include <mutex>
#include <utility>

#include "control.h"
#include "lock.h"

namespace anymetal::metal_emulator {
namespace {

struct ViolationLog {
  std::mutex mutex;
  std::vector<Violation> untaken;
};

thread_local const CurrentMethod* current_method = nullptr;

}  // namespace

CurrentMethod::CurrentMethod(const std::string& class_name, const std::string& selector)
    : class_name_(class_name), selector_(selector), outer_(std::exchange(current_method, this)) {}

CurrentMethod::~CurrentMethod() {
  current_method = outer_;
}

std::string CurrentMethod::describe() const {
  return "[" + class_name_ + " " + selector_ + "] ";
}

void record_violation(Rule rule, fmt::string_view format, fmt::format_args args) {
  std::string message = (current_method != nullptr ? current_method->describe() : "") + fmt::vformat(format, args);
  std::fprintf(stderr, "Metal emulator: violation: %s\n", message.c_str());
  auto& log = immortal<ViolationLog>();
  const std::lock_guard lock(log.mutex);
  log.untaken.push_back({rule, std::move(message)});
}

std::vector<Violation> take_violations() {
  auto& log = immortal<ViolationLog>();
  const std::lock_guard lock(log.mutex);
  return std::exchange(log.untaken, {});
}

}  // namespace anymetal::metal_emulator
