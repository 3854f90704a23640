#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/submission.h"
#include "support/deadline.h"

// Events, and the submissions that they hold back, for all devices. Work waits on the host until what it waits for is
// reached, or is promised by a batch of the same device. No device then ever waits for the host, so a driver's implicit
// synchronisation cannot deadlock, and a failure can always be passed on.
//
// The thread that meets a submission's last wait gives it to the device. No lock may be held when calling these, and
// those with a deadline throw TimeoutError.
namespace anymetal::runtime::scheduler {

std::uint64_t value_of(const Event& event);
void signal(const TimePoint& point);
void fail(const Event& event, const backend::FailurePtr& failure);
/// Returns the index of the first point that is reached.
std::size_t wait(const std::vector<TimePoint>& points, bool for_all, const Deadline& deadline);

void signal_from(StreamState& stream, const TimePoint& point);
/// Returns nothing if the point is reached, and else the batch of this device that will reach it.
std::optional<Use> wait_for_promise(const DeviceState& device, const TimePoint& point, const Deadline& deadline);

void submit(const std::shared_ptr<QueueState>& queue, const Order& order, Work work);

// These wait for earlier submissions only. Other held work may be waiting for a host call, so there the first two wait
// only for what that call submitted.
void wait_for_held_writers(const Buffer& buffer, const Deadline& deadline);
/// Returns a failure that has not been reported, or null.
backend::FailurePtr wait_for_backlog(DeviceState& device, const Deadline& deadline);
/// Returns the queue's first failure since the last call, or null. Throws ArgumentError in one of its host calls.
backend::FailurePtr wait_for_queue(QueueState& queue, const Deadline& deadline);

}  // namespace anymetal::runtime::scheduler
