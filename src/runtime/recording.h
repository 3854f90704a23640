#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "runtime/command_sink.h"
#include "runtime/hazards.h"
#include "runtime/stream_state.h"

namespace anymetal::runtime {

/// What a CommandBuffer names.
class Recording final : public CommandSink {
 public:
  using CommandSink::CommandSink;

  void add(backend::Command command, std::span<const Buffer* const> buffers) override;
  void replay_on(StreamState& stream);

  std::size_t command_count();

 private:
  std::mutex mutex_;
  std::vector<backend::Command> commands_;
  HazardTracker hazards_;
  std::unordered_map<const Allocation*, std::size_t> use_indices_;
  // These no longer change once there is an executable.
  std::vector<RecordedUse> uses_;
  std::uint64_t dispatches_ = 0;
  std::shared_ptr<const backend::Executable> executable_;
};

}  // namespace anymetal::runtime
