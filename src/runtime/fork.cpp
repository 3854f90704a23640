#include "runtime/fork.h"

#include <pthread.h>

#include <atomic>

#include "anymetal/error.h"

namespace anymetal::runtime {
namespace {

std::atomic<bool> in_forked_child = false;

}  // namespace

void watch_for_forks() {
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
}

bool is_forked_child() {
  return in_forked_child;
}

void require_original_process() {
  if (!in_forked_child) return;
  throw DeviceError("devices cannot be used in a process that was forked after one was opened; spawn it instead");
}

}  // namespace anymetal::runtime
