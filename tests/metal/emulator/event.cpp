#include "event.h"

#include <algorithm>

#include "method.h"
#include "scheduler.h"

namespace anymetal::metal_emulator {

void Timeline::raise(std::uint64_t to) {
  if (to <= value) return;
  value = to;
  Scheduler::wake_waiting_queues();
}

bool Timeline::is_promised(std::uint64_t wanted, std::uint64_t waiting_queue) const {
  // The waiting queue's own signals lie behind its wait.
  return std::ranges::any_of(promises, [&](const Promise& p) { return p.value >= wanted && p.queue != waiting_queue; });
}

Event::Event(Gpu& owner, bool shared) : GpuObject(type(shared), owner), is_shared(shared) {}

const Class& Event::type(bool shared) {
  static const Class& plain_type = define_class("MTLEvent", Lifetime::lasting, {});
  static const Class& shared_type =
      define_class("MTLSharedEvent", Lifetime::lasting,
                   {method<&Event::value>("signaledValue"), method<&Event::set_value>("setSignaledValue:")});
  return shared ? shared_type : plain_type;
}

}  // namespace anymetal::metal_emulator
