#include "command_buffer.h"

#include <algorithm>
#include <numeric>

#include "blit_encoder.h"
#include "capture.h"
#include "compute_encoder.h"
#include "foundation.h"
#include "method.h"
#include "scheduler.h"

namespace anymetal::metal_emulator {
namespace {

struct PlannedFailure {
  long code;
  std::size_t after;
};

double seconds_now() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

/// Mostly reverses the commands between two barriers, since that breaks every dependency among them.
std::vector<std::size_t> hostile_order(const Step& step, std::uint32_t seed) {
  std::minstd_rand random(seed);
  std::vector<std::size_t> order(step.commands.size());
  std::iota(order.begin(), order.end(), 0);
  auto begin = order.begin();
  const auto scramble_until = [&](auto end) {
    random() % 4 == 0 ? std::shuffle(begin, end, random) : std::reverse(begin, end);
    begin = end;
  };
  for (const std::size_t barrier : step.barriers) scramble_until(order.begin() + static_cast<std::ptrdiff_t>(barrier));
  scramble_until(order.end());
  return order;
}

}  // namespace

void fail_next_command_buffer(long code, std::size_t after) {
  const Lock lock;
  immortal<std::vector<PlannedFailure>>().push_back({code, after});
}

CommandBuffer::CommandBuffer(CommandQueue& queue, bool retains)
    : GpuObject(type(), queue.gpu), queue_(share(queue)), retains_(retains), capture_(current_capture()) {}

CommandBuffer::~CommandBuffer() {
  if (status_ == Status::not_enqueued) queue_->free_place();
}

bool CommandBuffer::check_uncommitted() const {
  return check(status_ == Status::not_enqueued, Rule::changed_after_commit, "the command buffer is already committed");
}

bool CommandBuffer::check_between_encoders() const {
  return check_uncommitted() && check(!has_open_encoder_, Rule::encoder_still_open, "an encoder has not been ended");
}

Step& CommandBuffer::add_step(Step::Kind kind) {
  return *steps_.emplace_back(std::make_shared<Step>(kind, *this));
}

bool CommandBuffer::open_encoder() {
  if (!check_between_encoders()) return false;
  has_open_encoder_ = true;
  return true;
}

Handle* CommandBuffer::compute_encoder(std::size_t dispatch_type) {
  constexpr std::size_t concurrent = 1;
  if (!check(dispatch_type <= concurrent, Rule::invalid_argument, "{} is no dispatch type", dispatch_type))
    return nullptr;
  if (!open_encoder()) return nullptr;
  return autoreleased(new_compute_encoder(add_step(Step::Kind::encoder), dispatch_type == concurrent));
}

Handle* CommandBuffer::blit_encoder() {
  return open_encoder() ? autoreleased(new_blit_encoder(add_step(Step::Kind::encoder))) : nullptr;
}

void CommandBuffer::add_event_step(Step::Kind kind, Event& event, std::uint64_t value) {
  if (!check_between_encoders() || (!event.is_shared && !event.check_belongs_to(gpu))) return;
  Step& step = add_step(kind);
  step.refer_to(event);
  step.timeline = event.timeline;
  step.value = value;
}

void CommandBuffer::add_handler(const void* block) {
  if (!check(block != nullptr, Rule::invalid_argument, "the handler is nil")) return;
  Block<Handle*> handler(block);
  if (check_uncommitted()) handlers_.push_back(std::move(handler));
}

void CommandBuffer::take_injected_failure() {
  auto& planned = immortal<std::vector<PlannedFailure>>();
  if (std::ranges::none_of(steps_, [](const auto& step) { return step->kind == Step::Kind::encoder; })) return;
  for (auto plan = planned.begin(); plan != planned.end();) {
    const bool is_due = plan->after-- == 0;
    if (is_due) injected_error_ = plan->code;
    plan = is_due ? planned.erase(plan) : plan + 1;
  }
  for (const auto& step : steps_) commands_before_injected_error_ += step->commands.size();
  commands_before_injected_error_ /= 2;
}

void CommandBuffer::commit() {
  if (!check_between_encoders()) return;
  for (const auto& step : steps_) {
    for (const auto& [memory, range] : step->managed_reads) memory->check_uploaded(range);
  }
  take_injected_failure();
  record_in_capture(capture_, *this);
  // An empty command buffer still has to pass through the queue.
  if (steps_.empty()) add_step(Step::Kind::encoder);
  status_ = Status::committed;
  unended_steps_ = steps_.size();
  self_ = share(*this);
  queue_->scheduler->commit(self_);
}

void CommandBuffer::check_references(const Step& step) {
  const Class* dead = retains_ ? nullptr : step.find_dead_object();
  if (dead == nullptr || std::exchange(reported_dead_object_, true)) return;
  report(Rule::unretained_object_died, "a {} died before the command buffer that uses it completed", dead->name);
  fail(command_buffer_error::invalid_resource, "Invalid Resource: a " + dead->name + " was released too early");
}

void CommandBuffer::run_encoder(const Step& step, std::uint32_t seed) {
  if (std::exchange(status_, Status::scheduled) != Status::scheduled) start_time_ = seconds_now();
  check_references(step);
  if (error_) return;
  std::vector<std::size_t> order = hostile_order(step, seed);
  const bool is_cut_short = injected_error_ && order.size() >= commands_before_injected_error_;
  if (is_cut_short) order.resize(commands_before_injected_error_);
  if (injected_error_) commands_before_injected_error_ -= order.size();
  try {
    const Unlocked unlocked;
    for (const std::size_t index : order) execute(step.commands[index]);
  } catch (const std::exception& failure) {
    fail(command_buffer_error::page_fault, failure.what());
  }
  for (const auto& [memory, access] : step.accesses) {
    if (access.writes) memory->note_gpu_write();
  }
  if (is_cut_short) fail(*injected_error_, "a failure that the Metal emulator was asked to inject");
}

bool CommandBuffer::may_signal(const Step& step) {
  check_references(step);
  return !error_ && !injected_error_;
}

void CommandBuffer::fail(long code, std::string description) {
  if (!error_) error_ = std::make_shared<ErrorObject>(code, std::move(description));
}

std::shared_ptr<CommandBuffer> CommandBuffer::end_step() {
  if (--unended_steps_ > 0) return nullptr;
  for (const auto& step : steps_) check_references(*step);
  end_time_ = seconds_now();
  if (status_ != Status::scheduled) start_time_ = end_time_;
  status_ = error_ ? Status::error : Status::completed;
  return std::move(self_);
}

void CommandBuffer::run_handlers() {
  for (const auto& handler : handlers_) handler.call_after_unlock(handle());
  handlers_.clear();
  {
    const Unlocked runs_handlers;
  }
  // The scheduler may keep an ended step for as long as an earlier one runs.
  for (const auto& step : steps_) {
    step->references.clear();
    step->commands.clear();
    step->accesses.clear();
  }
  steps_.clear();
  handlers_returned_ = true;
  finished_.notify_all();
  queue_->free_place();
}

void CommandBuffer::wait_until_completed() {
  if (!check(status_ != Status::not_enqueued, Rule::wait_before_commit, "the wait would never end")) return;
  while (!handlers_returned_) wait(finished_);
}

Handle* CommandBuffer::error() const {
  return has_ended() ? borrowed(error_) : nullptr;
}

const Class& CommandBuffer::type() {
  static const Class& type = define_class(
      "MTLCommandBuffer", Lifetime::transient,
      {method<&CommandBuffer::serial_compute_encoder>("computeCommandEncoder"),
       method<&CommandBuffer::compute_encoder>("computeCommandEncoderWithDispatchType:"),
       method<&CommandBuffer::blit_encoder>("blitCommandEncoder"),
       method<&CommandBuffer::encode_wait>("encodeWaitForEvent:value:"),
       method<&CommandBuffer::encode_signal>("encodeSignalEvent:value:"),
       method<&CommandBuffer::add_handler>("addCompletedHandler:"), method<&CommandBuffer::commit>("commit"),
       method<&CommandBuffer::wait_until_completed>("waitUntilCompleted"), method<&CommandBuffer::status_>("status"),
       method<&CommandBuffer::error>("error"), method<&CommandBuffer::start_time>("GPUStartTime"),
       method<&CommandBuffer::end_time_>("GPUEndTime")});
  return type;
}

}  // namespace anymetal::metal_emulator
