#pragma once

#include <list>

#include "gpu.h"

namespace anymetal::metal_emulator {

/// What an event's waits and signals need, and keep alive.
struct Timeline {
  /// A signal that is committed and has neither run nor failed.
  struct Promise {
    std::uint64_t value;
    std::uint64_t queue;
  };

  /// A lower value is ignored.
  void raise(std::uint64_t to);
  bool is_promised(std::uint64_t wanted, std::uint64_t waiting_queue) const;

  std::uint64_t value = 0;
  std::list<Promise> promises;
};

class Event final : public GpuObject {
 public:
  Event(Gpu& owner, bool shared);

  const bool is_shared;
  const std::shared_ptr<Timeline> timeline = std::make_shared<Timeline>();

 private:
  static const Class& type(bool shared);

  std::uint64_t value() const { return timeline->value; }
  void set_value(std::uint64_t to) { timeline->raise(to); }
};

}  // namespace anymetal::metal_emulator
