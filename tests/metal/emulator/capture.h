// In place of a GPU trace, a capture writes a text that lists the commands.
#pragma once

#include "object.h"

namespace anymetal::metal_emulator {

class CommandBuffer;

Handle* new_capture_descriptor();
Handle* shared_capture_manager();

/// The number of the capture that is running, or 0.
std::uint64_t current_capture();
/// Lists a command buffer at its commit, if the capture in which it was created is still running.
void record_in_capture(std::uint64_t created_in, const CommandBuffer& commands);

}  // namespace anymetal::metal_emulator
