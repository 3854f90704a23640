#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "anymetal/timeout.h"

namespace anymetal {

namespace runtime {
class EventOwner;
}

struct TimePoint;

/// A counter that only grows, which the host and any device can signal and wait for. Copies name the same event, and
/// any thread may use them.
///
/// An event can fail instead. The first failure stays: every later query and wait throws it, and it spreads to the
/// signals of all work that waits for the event. Work that waits for an event which was dropped, with no signal
/// pending, fails too.
class Event {
 public:
  /// Messages call the event by its `label`.
  explicit Event(std::uint64_t value = 0, std::string label = {});

  const std::string& label() const;
  std::uint64_t value() const;
  TimePoint at(std::uint64_t value) const;

  /// Work that waited only for this has been submitted when it returns. Throws ArgumentError unless `value` is above
  /// the current one.
  void signal(std::uint64_t value) const;
  void fail(std::exception_ptr error) const;
  /// Fails with a DeviceError.
  void fail(const std::string& reason) const;

  /// Waits until the event is at or above `value`.
  void wait(std::uint64_t value, Timeout timeout = {}) const;

  bool operator==(const Event&) const = default;

  const std::shared_ptr<runtime::EventOwner>& owner() const { return owner_; }

 private:
  std::shared_ptr<runtime::EventOwner> owner_;
};

struct TimePoint {
  Event event;
  std::uint64_t value;
};

// Both throw as soon as one of the events fails.

/// An empty list is reached at once.
void wait_all(const std::vector<TimePoint>& points, Timeout timeout = {});
/// Returns the index of the first point that is reached. An empty list is reached at once, and gives 0.
std::size_t wait_any(const std::vector<TimePoint>& points, Timeout timeout = {});

}  // namespace anymetal
