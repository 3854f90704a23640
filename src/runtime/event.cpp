#include "anymetal/event.h"

#include "runtime/scheduler.h"

namespace anymetal {

Event::Event(std::uint64_t value, std::string label)
    : owner_(std::make_shared<runtime::EventOwner>(
          std::make_shared<runtime::EventState>(runtime::EventState{std::move(label), value}))) {}

const std::string& Event::label() const {
  return runtime::state_of(*this).label;
}

std::uint64_t Event::value() const {
  return runtime::scheduler::value_of(*this);
}

TimePoint Event::at(std::uint64_t value) const {
  return {*this, value};
}

void Event::signal(std::uint64_t value) const {
  runtime::scheduler::signal(at(value));
}

void Event::fail(std::exception_ptr error) const {
  if (!error) throw ArgumentError("an event needs an exception to fail with, but got none");
  runtime::scheduler::fail(*this, std::make_shared<backend::Failure>(std::move(error)));
}

void Event::fail(const std::string& reason) const {
  fail(std::make_exception_ptr(DeviceError(reason)));
}

void Event::wait(std::uint64_t value, Timeout timeout) const {
  wait_all({at(value)}, timeout);
}

void wait_all(const std::vector<TimePoint>& points, Timeout timeout) {
  runtime::scheduler::wait(points, true, Deadline(timeout));
}

std::size_t wait_any(const std::vector<TimePoint>& points, Timeout timeout) {
  return runtime::scheduler::wait(points, false, Deadline(timeout));
}

}  // namespace anymetal
