#include "runtime/immediate_work.h"

#include <utility>

#include "support/fail.h"

namespace anymetal::runtime {
namespace {

thread_local bool is_allowed = true;

}  // namespace

ImmediateWork::ImmediateWork(bool allowed) : was_allowed_(std::exchange(is_allowed, allowed)) {}

ImmediateWork::~ImmediateWork() {
  is_allowed = was_allowed_;
}

void ImmediateWork::require_allowed(std::string_view action) {
  if (is_allowed) return;
  fail<ArgumentError>("{} is not possible while a program is being traced, because its replays would not repeat it",
                      action);
}

}  // namespace anymetal::runtime
