#include "runtime/scheduler.h"

#include <algorithm>

#include "runtime/device_state.h"
#include "runtime/immediate_work.h"
#include "runtime/timeline.h"
#include "runtime/user_code.h"
#include "support/fail.h"

namespace anymetal::runtime {
namespace scheduler {
namespace {

using backend::Failure;
using backend::FailurePtr;
using SubmissionPtr = std::shared_ptr<Submission>;

thread_local bool in_host_call = false;

void release_ready(Timeline& timeline);

void finish(Submission& submission, const FailurePtr& failure, bool settles = true) {
  const std::vector<TimePoint> signals = std::move(submission.signals);
  Timeline timeline;
  if (settles) timeline.settle(signals, failure);
  Backlog& backlog = submission.device().backlog();
  if (failure) {
    if (!submission.queue->failure) submission.queue->failure = failure;
    std::erase_if(backlog.failures, [&](const FailurePtr& known) { return known == failure || known->is_reported(); });
    backlog.failures.push_back(failure);
  }
  backlog.unfinished.erase(submission.number);
  submission.queue->unfinished.erase(submission.number);
  Timeline::notify();
  release_ready(timeline);
}

void run_host_call(Submission& submission, FailurePtr failure) {
  const CallSignals when = submission.work.call_signals;
  if (std::function<void()> function = std::exchange(submission.work.host_call, nullptr); !failure) {
    if (when == CallSignals::Before) {
      const std::vector<TimePoint> signals = std::exchange(submission.signals, {});
      Timeline timeline;
      timeline.settle(signals, nullptr);
      release_ready(timeline);
    }
    in_host_call = true;
    try {
      function();
    } catch (...) {
      failure = Failure::current();
    }
    in_host_call = false;
  }
  finish(submission, failure, failure || when == CallSignals::After);
}

void batch_ended(const SubmissionPtr& submission, const FailurePtr& failure) {
  if (!submission->work.host_call) return finish(*submission, failure);
  try {
    // Even a call that will not run goes there, since destroying it is the user's code too.
    submission->queue->stream->caller().post([submission, failure] { run_host_call(*submission, failure); });
  } catch (...) {
    finish(*submission, Failure::current());
  }
}

/// Returns the batch that ends when the submission has. One that fails gets a batch too, so that its failure reaches
/// whoever reads what it should have written.
Use give_to_stream(Submission& submission) {
  StreamState& stream = *submission.queue->stream;
  Work& work = submission.work;
  {
    const auto lock = stream.device().lock();
    stream.start_chain();
    for (const Use& batch : submission.promised) stream.follow(batch, backend::Inherit::always());
  }
  try {
    if (submission.failure && work.cancel) work.cancel();
    if (!submission.failure && work.start) work.start(stream, submission.promised);
  } catch (...) {
    submission.failure = Failure::current();
  }
  const auto lock = stream.device().lock();
  if (submission.failure) stream.fail(submission.failure, work.written);
  return stream.mark();
}

/// The queue's `releasing` must be held.
void release_first(QueueState& queue) {
  SubmissionPtr submission;
  if (const Timeline timeline; true) {
    submission = std::move(queue.ready.front());
    queue.ready.pop_front();
  }
  submission->is_released = true;
  std::optional<Use> batch;
  try {
    batch = give_to_stream(*submission);
  } catch (...) {
    submission->failure = Failure::current();
  }

  Work& work = submission->work;
  Timeline timeline;
  Backlog& backlog = submission->device().backlog();
  backlog.held.erase(submission->number);
  backlog.has_held = !backlog.held.empty();
  if (!submission->failure && !work.host_call) timeline.promise(submission->signals, *batch);
  Timeline::notify();
  release_ready(timeline);
  work = {.host_call = std::move(work.host_call), .call_signals = work.call_signals};

  try {
    if (batch) return queue.stream->when_ended(batch->batch, std::bind_front(batch_ended, submission));
  } catch (...) {
    submission->failure = Failure::current();
  }
  batch_ended(submission, submission->failure);
}

/// Releases the scheduler's lock. One release can make others ready, so they take turns in a list, and not on the
/// stack.
void release_ready(Timeline& timeline) {
  thread_local std::deque<SubmissionPtr>* turns = nullptr;
  const std::vector<SubmissionPtr> ready = timeline.unlock();
  if (ready.empty()) return;
  if (turns != nullptr) {
    turns->insert(turns->end(), ready.begin(), ready.end());
    return;
  }
  const NoUserCode scope;
  const ImmediateWork allowed(true);
  std::deque own(ready.begin(), ready.end());
  const std::unique_ptr<void, void (*)(void*)> reset(turns = &own, [](void*) { turns = nullptr; });
  for (; !own.empty(); own.pop_front()) {
    // Those that other threads made ready earlier go first.
    QueueState& queue = *own.front()->queue;
    const std::lock_guard releasing(queue.releasing);
    while (!own.front()->is_released) release_first(queue);
  }
}

/// The scheduler's lock must be held.
void require_ahead(const TimePoint& signal) {
  const EventState& event = state_of(signal.event);
  if (event.failure || signal.value > event.value) return;
  anymetal::fail<ArgumentError>("{} is at {} and only grows, so it cannot be signalled to {}", event.name(),
                                event.value, signal.value);
}

bool may_share_bytes(const Buffer& a, const Buffer& b) {
  const bool is_placed = a.allocation()->address() != 0 && b.allocation()->address() != 0;
  return (is_placed || a.allocation() == b.allocation()) && range_of(a).overlaps(range_of(b));
}

bool has_none_up_to(const std::set<std::uint64_t>& unfinished, std::uint64_t number) {
  return unfinished.empty() || *unfinished.begin() > number;
}

}  // namespace

std::uint64_t value_of(const Event& event) {
  const Timeline timeline;
  if (const FailurePtr& failure = state_of(event).failure) failure->report();
  return state_of(event).value;
}

void signal(const TimePoint& point) {
  Timeline timeline;
  if (const FailurePtr& failure = state_of(point.event).failure) failure->report();
  require_ahead(point);
  timeline.reach(state_of(point.event), point.value);
  release_ready(timeline);
}

void fail(const Event& event, const FailurePtr& failure) {
  Timeline timeline;
  timeline.fail(state_of(event), failure);
  release_ready(timeline);
}

std::size_t wait(const std::vector<TimePoint>& points, bool for_all, const Deadline& deadline) {
  const auto has_failed = [](const TimePoint& point) { return state_of(point.event).failure != nullptr; };
  const auto is_reached = [](const TimePoint& point) { return state_of(point.event).value >= point.value; };
  Timeline timeline;
  const bool is_over = timeline.wait(deadline, [&] {
    return points.empty() || std::ranges::any_of(points, has_failed) ||
           (for_all ? std::ranges::all_of(points, is_reached) : std::ranges::any_of(points, is_reached));
  });
  if (const auto failed = std::ranges::find_if(points, has_failed); failed != points.end()) {
    state_of(failed->event).failure->report();
  }
  if (is_over) return std::ranges::find_if(points, is_reached) - points.begin();
  const TimePoint& late = *std::ranges::find_if_not(points, is_reached);
  Deadline::miss(
      fmt::format("{} to reach {}; it is at {}", state_of(late.event).name(), late.value, state_of(late.event).value));
}

void signal_from(StreamState& stream, const TimePoint& point) {
  if (const Timeline timeline; true) require_ahead(point);
  auto lock = stream.device().lock();
  const Use batch = stream.mark();
  lock.unlock();
  stream.when_ended(batch.batch, [point](const FailurePtr& failure) {
    Timeline timeline;
    timeline.settle(std::span(&point, 1), failure);
    release_ready(timeline);
  });
  Timeline timeline;
  timeline.promise(std::span(&point, 1), batch);
  release_ready(timeline);
}

std::optional<Use> wait_for_promise(const DeviceState& device, const TimePoint& point, const Deadline& deadline) {
  const EventState& event = state_of(point.event);
  Timeline timeline;
  if (!timeline.wait(deadline, [&] {
        return event.failure || event.value >= point.value || Timeline::promise_on(device, event, point.value);
      })) {
    Deadline::miss(fmt::format("a signal of {} to {}; it is at {}", event.name(), point.value, event.value));
  }
  if (event.failure) event.failure->report();
  return event.value >= point.value ? std::nullopt : Timeline::promise_on(device, event, point.value);
}

void submit(const std::shared_ptr<QueueState>& queue, const Order& order, Work work) {
  const auto submission = std::make_shared<Submission>(Submission{queue, std::move(work), {}, order.signal});
  for (const auto& [event, value] : order.wait) submission->waits.push_back({event.owner()->state(), value});
  Timeline timeline;
  for (const TimePoint& signal : order.signal) require_ahead(signal);
  timeline.enter(submission);
  release_ready(timeline);
}

void wait_for_held_writers(const Buffer& buffer, const Deadline& deadline) {
  Backlog& backlog = buffer.allocation()->device().backlog();
  if (!backlog.has_held || in_host_call) return;
  Timeline timeline;
  std::vector<std::uint64_t> writers;
  for (const auto& [number, submission] : backlog.held) {
    const auto is_shared = [&](const Buffer& written) { return may_share_bytes(written, buffer); };
    if (std::ranges::any_of(submission->work.written, is_shared)) writers.push_back(number);
  }
  for (const std::uint64_t number : writers) {
    if (timeline.wait(deadline, [&] { return !backlog.held.contains(number); })) continue;
    Deadline::miss(fmt::format("a submission that writes {} and is held by an event", buffer.allocation()->name()));
  }
}

FailurePtr wait_for_backlog(DeviceState& device, const Deadline& deadline) {
  if (in_host_call) return nullptr;
  const Backlog& backlog = device.backlog();
  Timeline timeline;
  if (!timeline.wait(deadline,
                     [&, last = Timeline::last_number()] { return has_none_up_to(backlog.unfinished, last); })) {
    Deadline::miss(
        fmt::format("{} submissions, of which events hold {}", backlog.unfinished.size(), backlog.held.size()));
  }
  const auto found = std::ranges::find_if_not(backlog.failures, &Failure::is_reported);
  return found == backlog.failures.end() ? nullptr : *found;
}

FailurePtr wait_for_queue(QueueState& queue, const Deadline& deadline) {
  if (in_host_call && queue.stream->caller().is_current())
    throw ArgumentError("a host call cannot synchronize its own queue");
  Timeline timeline;
  if (!timeline.wait(deadline,
                     [&, last = Timeline::last_number()] { return has_none_up_to(queue.unfinished, last); })) {
    Deadline::miss(fmt::format("a queue's {} submissions", queue.unfinished.size()));
  }
  return std::exchange(queue.failure, nullptr);
}

}  // namespace scheduler

EventOwner::~EventOwner() {  // NOLINT(bugprone-exception-escape): only if the host is out of memory.
  if (is_forked_child()) return;
  scheduler::Timeline timeline;
  if (state_->waiters.empty()) return;
  const DeviceError error(fmt::format("{} was dropped at {}, while a submission waited for it to reach {}",
                                      state_->name(), state_->value, state_->waiters.begin()->first));
  timeline.fail(*state_, std::make_shared<backend::Failure>(std::make_exception_ptr(error)));
  scheduler::release_ready(timeline);
}

}  // namespace anymetal::runtime
