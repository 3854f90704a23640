#pragma once

#include "backend/backend.h"
#include "backend/metal/batches.h"

namespace anymetal::metal {

/// A Metal command buffer runs once, so a reusable list is encoded again for each submission.
class Replay final : public backend::Executable {
 public:
  explicit Replay(std::span<const backend::Command> commands) : commands_(commands.begin(), commands.end()) {}

  bool rebind(std::span<const backend::Command> commands, std::span<const std::uint32_t> changed) override {
    for (const std::uint32_t index : changed) commands_[index].bindings = commands[index].bindings;
    return true;
  }

  std::span<const backend::Command> commands() const { return commands_; }

 private:
  std::vector<backend::Command> commands_;
};

/// Needs a Pool.
std::unique_ptr<backend::Queue> create_queue(const Gpu& gpu, Progress& progress);

}  // namespace anymetal::metal
