#include "anymetal/command_buffer.h"

#include "runtime/device_state.h"
#include "runtime/recording.h"

namespace anymetal {
namespace runtime {

void Recording::add(backend::Command command, std::span<const Buffer* const> buffers) {
  const std::lock_guard lock(mutex_);
  if (executable_) throw ArgumentError("a command buffer takes no more commands once it has been submitted");
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i] == nullptr) continue;
    const auto [entry, is_new] = use_indices_.try_emplace(buffers[i]->allocation().get(), uses_.size());
    if (is_new) uses_.push_back({buffers[i]->allocation()});
    uses_[entry->second].writes |= command.bindings[i].writes;
  }
  if (std::holds_alternative<backend::Dispatch>(command.action)) ++dispatches_;
  command.after = hazards_.add(command.bindings);
  commands_.push_back(std::move(command));
}

void Recording::replay_on(StreamState& stream) {
  require_original_process();
  stream.device().require_same(device(), "command buffer");
  if (const std::lock_guard lock(mutex_); !executable_) {
    executable_ = device().backend().prepare(commands_);
    hazards_.clear();
    use_indices_.clear();
  }
  stream.replay(executable_, uses_, dispatches_);
}

std::size_t Recording::command_count() {
  const std::lock_guard lock(mutex_);
  return commands_.size();
}

}  // namespace runtime

CommandBuffer::CommandBuffer(const Device& device) : Encoder(std::make_shared<runtime::Recording>(device.state())) {}

std::size_t CommandBuffer::command_count() const {
  return static_cast<runtime::Recording&>(*sink_).command_count();
}

}  // namespace anymetal
