#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/command_sink.h"
#include "runtime/script.h"

namespace anymetal::runtime {

/// What a CommandBuffer names.
class Recording final : public CommandSink {
 public:
  Recording(DeviceState& device, CommandBuffer::Mode mode);

  void add(backend::Command command, std::span<const BufferUse> uses, const Counters& counts) override;
  void barrier() override;
  void update(std::span<const std::byte> host, const Buffer& target) override;
  Buffer add_slot(std::size_t size);

  /// Finds the order from byte ranges even where the device's hazards are manual.
  void derive_order();

  /// Checks a submission, ends the recording, and hands the script to `use`. Unless that throws, a one-shot recording
  /// then has none.
  void submit(const DeviceState& device, const BindingTable& table,
              const std::function<void(const std::shared_ptr<Script>&)>& use);

  CommandBuffer::Mode mode() const { return mode_; }
  std::size_t command_count();
  std::size_t slot_count();
  std::string to_dot();

 private:
  Script& open_script();
  Buffer reserve_update(std::size_t size);

  CommandBuffer::Mode mode_;
  std::mutex mutex_;
  std::shared_ptr<Script> script_;
  std::size_t command_count_ = 0;
  std::size_t slot_count_ = 0;
  std::optional<Buffer> update_room_;  // What is left of the last buffer that holds the data of updates.
};

inline Recording& recording_of(const CommandBuffer& commands) {
  return static_cast<Recording&>(commands.sink());
}

}  // namespace anymetal::runtime
