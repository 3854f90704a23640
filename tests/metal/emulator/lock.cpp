#include "lock.h"

#include <mutex>
#include <utility>
#include <vector>

namespace anymetal::metal_emulator {
namespace {

struct LockState {
  std::mutex mutex;
  std::vector<std::function<void()>> jobs;
};

void unlock() {
  const auto jobs = std::exchange(immortal<LockState>().jobs, {});
  immortal<LockState>().mutex.unlock();
  for (const auto& job : jobs) job();
}

/// A sleeping thread must not leave its jobs to another. Running them counts as a spurious wake-up.
template <class Sleep>
void sleep_unless_jobs_wait(const Sleep& sleep) {
  if (!immortal<LockState>().jobs.empty()) {
    const Unlocked runs_jobs;
    return;
  }
  std::unique_lock held(immortal<LockState>().mutex, std::adopt_lock);
  sleep(held);
  held.release();  // NOLINT(bugprone-unused-return-value)
}

}  // namespace

Lock::Lock() {
  immortal<LockState>().mutex.lock();
}

Lock::~Lock() {
  unlock();
}

Unlocked::Unlocked() {
  unlock();
}

Unlocked::~Unlocked() {
  immortal<LockState>().mutex.lock();
}

void wait(std::condition_variable& condition) {
  sleep_unless_jobs_wait([&](auto& held) { condition.wait(held); });
}

void wait_until(std::condition_variable& condition, Clock::time_point deadline) {
  sleep_unless_jobs_wait([&](auto& held) { condition.wait_until(held, deadline); });
}

void after_unlock(std::function<void()> job) {
  immortal<LockState>().jobs.push_back(std::move(job));
}

}  // namespace anymetal::metal_emulator
