#include "runtime/timeline.h"

#include <algorithm>

#include "runtime/device_state.h"

namespace anymetal::runtime::scheduler {
namespace {

struct Shared {
  std::mutex mutex;
  std::condition_variable changed;
  std::uint64_t last_number = 0;
};

Shared& shared() {
  static auto* const instance = new Shared();  // Outlives the host's static destructors.
  return *instance;
}

}  // namespace

Timeline::Timeline() {
  require_original_process();
  lock_ = std::unique_lock(shared().mutex);
}

std::condition_variable& Timeline::changed() {
  return shared().changed;
}

std::uint64_t Timeline::last_number() {
  return shared().last_number;
}

void Timeline::enter(const std::shared_ptr<Submission>& submission) {
  const std::uint64_t number = submission->number = ++shared().last_number;
  Backlog& backlog = submission->device().backlog();
  backlog.unfinished.insert(number);
  backlog.held.emplace(number, submission.get());
  backlog.has_held = true;
  submission->queue->unfinished.insert(number);

  for (const auto& [event, value] : submission->waits) {
    if (!submission->failure) submission->failure = event->failure;
  }
  for (const auto& [event, value] : submission->waits) {
    if (submission->failure || is_met(*submission, *event, value)) continue;
    event->waiters.emplace(value, submission);
    ++submission->unmet_waits;
  }
  if (submission->unmet_waits == 0) ready_.push_back(submission);
}

bool Timeline::is_met(Submission& submission, const EventState& event, std::uint64_t value) {
  if (event.value >= value) return true;
  if (submission.work.needs_outcome) return false;
  const std::optional<Use> batch = promise_on(submission.device(), event, value);
  if (batch) submission.promised.push_back(*batch);
  return batch.has_value();
}

std::optional<Use> Timeline::promise_on(const DeviceState& device, const EventState& event, std::uint64_t value) {
  for (auto promise = event.promises.lower_bound(value); promise != event.promises.end(); ++promise) {
    if (&promise->second.stream->device() == &device) return promise->second;
  }
  return std::nullopt;
}

void Timeline::wake(EventState& event, std::uint64_t up_to) {
  for (auto waiter = event.waiters.begin(); waiter != event.waiters.end() && waiter->first <= up_to;) {
    if (!is_met(*waiter->second, event, waiter->first)) {
      ++waiter;
      continue;
    }
    if (--waiter->second->unmet_waits == 0) ready_.push_back(waiter->second);
    waiter = event.waiters.erase(waiter);
  }
  notify();
}

void Timeline::reach(EventState& event, std::uint64_t value) {
  if (event.failure || value <= event.value) return;
  event.value = value;
  event.promises.erase(event.promises.begin(), event.promises.upper_bound(value));
  wake(event, value);
}

void Timeline::promise(std::span<const TimePoint> signals, Use batch) {
  for (const auto& [handle, value] : signals) {
    EventState& event = state_of(handle);
    if (event.failure || value <= event.value) continue;
    event.promises.emplace(value, batch);
    wake(event, value);
  }
}

void Timeline::fail(EventState& event, const backend::FailurePtr& failure) {
  if (event.failure) return;
  event.failure = failure;
  event.promises.clear();
  while (!event.waiters.empty()) {
    const std::shared_ptr<Submission>& submission = ready_.emplace_back(event.waiters.begin()->second);
    submission->failure = failure;
    stop_waiting(*submission);
  }
  notify();
}

void Timeline::stop_waiting(const Submission& submission) {
  for (const auto& [event, value] : submission.waits) {
    const auto [first, past] = event->waiters.equal_range(value);
    const auto own = std::find_if(first, past, [&](const auto& waiter) { return waiter.second.get() == &submission; });
    if (own != past) event->waiters.erase(own);
  }
}

void Timeline::settle(std::span<const TimePoint> signals, const backend::FailurePtr& failure) {
  for (const auto& [event, value] : signals) failure ? fail(state_of(event), failure) : reach(state_of(event), value);
}

std::vector<std::shared_ptr<Submission>> Timeline::unlock() {
  std::ranges::sort(ready_, {}, [](const auto& submission) { return submission->number; });
  for (const std::shared_ptr<Submission>& submission : ready_) submission->queue->ready.push_back(submission);
  lock_.unlock();
  return std::exchange(ready_, {});
}

}  // namespace anymetal::runtime::scheduler
