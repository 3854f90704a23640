#include "scheduler.h"

#include <algorithm>
#include <set>
#include <thread>

#include "command_buffer.h"

namespace anymetal::metal_emulator {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 50ms;
constexpr auto idle_thread_lifetime = 1s;
constexpr auto long_running_encoder = 200ms;
/// Now and then an idle queue is this slow to start, so that later commits get the chance to overtake.
constexpr auto hold_time = 300us;

struct AllQueues {
  std::uint64_t created = 0;
  std::size_t pauses = 0;
  std::set<Scheduler*> busy;
  std::condition_variable idle;
};

}  // namespace

Scheduler::Scheduler() : id_(immortal<AllQueues>().created++), random_(std::mt19937_64(settings().seed)()) {}

void Scheduler::commit(const std::shared_ptr<CommandBuffer>& commands) {
  if (unfinished_++ == 0) {
    immortal<AllQueues>().busy.insert(this);
    if (random_() % 4 == 0) hold_until_ = Clock::now() + hold_time;
  }
  for (const std::shared_ptr<Step>& step : commands->steps()) {
    if (step->kind == Step::Kind::signal) {
      auto& promises = step->timeline->promises;
      step->promise = promises.insert(promises.end(), {step->value, id_});
    }
    held_back_.push_back(step);
  }
  start_threads();
  threads_[runner].wake.notify_one();
}

void Scheduler::wake_waiting_queues() {
  for (Scheduler* queue : immortal<AllQueues>().busy) {
    if (!queue->held_back_.empty()) queue->threads_[runner].wake.notify_one();
  }
}

void Scheduler::wake_all_queues() {
  for (Scheduler* queue : immortal<AllQueues>().busy) queue->threads_[runner].wake.notify_one();
}

void Scheduler::start_threads() {
  for (const Role role : {runner, rescuer, notifier}) {
    if (std::exchange(threads_[role].exists, true)) continue;
    std::thread([self = shared_from_this(), role] { self->work(role); }).detach();
  }
}

void Scheduler::work(Role role) {
  const Lock lock;
  for (auto last_busy = Clock::now(); unfinished_ > 0 || Clock::now() - last_busy < idle_thread_lifetime;) {
    const bool worked = role == runner ? run_any_step() : role == rescuer ? run_overtaken_step() : notify_one();
    if (worked || unfinished_ > 0) last_busy = Clock::now();
    if (!worked) wait_until(threads_[role].wake, Clock::now() + poll_interval);
  }
  threads_[role].exists = false;
}

bool Scheduler::run_any_step() {
  if (immortal<AllQueues>().pauses > 0) return false;
  if (Clock::now() < hold_until_) {
    wait_until(threads_[runner].wake, hold_until_);
    return true;
  }
  if (advance()) return true;
  if (ready_.empty()) return false;
  running_since_ = Clock::now();
  run(random_() % 4 == 0 ? random_() % ready_.size() : ready_.size() - 1);
  running_since_.reset();
  return true;
}

bool Scheduler::run_overtaken_step() {
  const bool runner_is_stuck = running_since_ && Clock::now() - *running_since_ >= long_running_encoder;
  if (!runner_is_stuck || immortal<AllQueues>().pauses > 0) return false;
  const bool advanced = advance();
  const auto oldest = admitted_.empty() ? ready_.end() : std::ranges::find(ready_, admitted_.front().get());
  const bool is_overtaken = oldest != ready_.end();
  if (is_overtaken) run(oldest - ready_.begin());
  if (advanced || is_overtaken) threads_[runner].wake.notify_one();
  return advanced || is_overtaken;
}

bool Scheduler::notify_one() {
  if (completed_.empty()) return false;
  std::swap(completed_[random_() % completed_.size()], completed_.back());
  std::shared_ptr<CommandBuffer> commands = std::move(completed_.back());
  completed_.pop_back();
  commands->run_handlers();
  commands.reset();
  {
    const Unlocked runs_deallocators;
  }
  if (--unfinished_ == 0) {
    immortal<AllQueues>().busy.erase(this);
    immortal<AllQueues>().idle.notify_all();
  }
  return true;
}

/// Does the waits and signals whose time has come, and admits what they held back. Returns whether anything changed.
bool Scheduler::advance() {
  bool changed = false;
  while (!admitted_.empty() && (admitted_.front()->ended || admitted_.front()->kind == Step::Kind::signal)) {
    const std::shared_ptr<Step> step = std::move(admitted_.front());
    admitted_.pop_front();
    changed = true;
    if (step->ended) continue;
    step->timeline->promises.erase(step->promise);
    if (step->owner.may_signal(*step)) step->timeline->raise(step->value);
    end(*step);
  }
  while (!held_back_.empty()) {
    const std::shared_ptr<Step> step = held_back_.front();
    if (step->kind == Step::Kind::wait && !try_wait(*step)) break;
    held_back_.pop_front();
    changed = true;
    if (step->kind == Step::Kind::wait) {
      hopeless_since_.reset();
      end(*step);
    } else {
      admit(step);
    }
  }
  return changed;
}

bool Scheduler::try_wait(Step& step) {
  if (step.timeline->value >= step.value) return true;
  if (!admitted_.empty() || step.timeline->is_promised(step.value, id_)) {
    hopeless_since_.reset();
    return false;
  }
  if (!hopeless_since_) hopeless_since_ = Clock::now();
  if (Clock::now() - *hopeless_since_ < settings().wait_timeout) return false;
  step.owner.fail(command_buffer_error::timeout, "the GPU timed out, waiting for an event that nothing signals");
  return true;
}

void Scheduler::admit(const std::shared_ptr<Step>& step) {
  admitted_.push_back(step);
  if (step->kind != Step::Kind::encoder) return;
  for (const auto& fence : step->awaited_fences) fence->wait_for_fence(id_, *step);
  for (const auto& fence : step->updated_fences) fence->update_fence(id_, step);
  for (const auto& [memory, access] : step->accesses) {
    if (access.history) access.writes ? access.history->write(id_, step) : access.history->read(id_, step);
  }
  if (step->unended_leaders == 0) ready_.push_back(step.get());
}

void Scheduler::run(std::size_t ready_index) {
  Step& step = *ready_[ready_index];
  ready_.erase(ready_.begin() + static_cast<std::ptrdiff_t>(ready_index));
  step.owner.run_encoder(step, random_());
  end(step);
}

void Scheduler::end(Step& step) {
  step.ended = true;
  for (Step* follower : step.followers) {
    if (--follower->unended_leaders == 0) ready_.push_back(follower);
  }
  if (auto finished = step.owner.end_step()) {
    completed_.push_back(std::move(finished));
    threads_[notifier].wake.notify_one();
  }
}

Pause::Pause() {
  const Lock lock;
  ++immortal<AllQueues>().pauses;
}

Pause::~Pause() {
  const Lock lock;
  --immortal<AllQueues>().pauses;
  Scheduler::wake_all_queues();
}

void wait_until_idle() {
  const Lock lock;
  while (!immortal<AllQueues>().busy.empty()) wait(immortal<AllQueues>().idle);
}

}  // namespace anymetal::metal_emulator
