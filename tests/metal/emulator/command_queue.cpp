#include "command_queue.h"

#include "command_buffer.h"
#include "method.h"
#include "scheduler.h"

namespace anymetal::metal_emulator {

CommandQueue::CommandQueue(Gpu& owner, std::size_t capacity)
    : GpuObject(type(), owner), scheduler(std::make_shared<Scheduler>()), free_places_(capacity) {}

void CommandQueue::free_place() {
  ++free_places_;
  place_freed_.notify_all();
}

Handle* CommandQueue::command_buffer(bool retains) {
  while (free_places_ == 0) wait(place_freed_);
  --free_places_;
  return autoreleased(std::make_shared<CommandBuffer>(*this, retains));
}

const Class& CommandQueue::type() {
  static const Class& type =
      define_class("MTLCommandQueue", Lifetime::lasting,
                   {method<&CommandQueue::retaining_command_buffer>("commandBuffer"),
                    method<&CommandQueue::unretained_command_buffer>("commandBufferWithUnretainedReferences"),
                    method<&CommandQueue::device>("device")});
  return type;
}

}  // namespace anymetal::metal_emulator
