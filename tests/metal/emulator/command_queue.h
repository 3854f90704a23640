#pragma once

#include <condition_variable>

#include "gpu.h"

namespace anymetal::metal_emulator {

class Scheduler;

class CommandQueue final : public GpuObject {
 public:
  CommandQueue(Gpu& owner, std::size_t capacity);

  /// A command buffer has a place from its creation until its handlers have returned, or it dies uncommitted.
  void free_place();

  const std::shared_ptr<Scheduler> scheduler;

 private:
  static const Class& type();

  Handle* command_buffer(bool retains);
  Handle* retaining_command_buffer() { return command_buffer(true); }
  Handle* unretained_command_buffer() { return command_buffer(false); }

  std::size_t free_places_;
  std::condition_variable place_freed_;
};

}  // namespace anymetal::metal_emulator
