#pragma once

#include <condition_variable>
#include <optional>

#include "block.h"
#include "command_queue.h"
#include "step.h"

namespace anymetal::metal_emulator {

struct ErrorObject;

class CommandBuffer final : public GpuObject {
 public:
  CommandBuffer(CommandQueue& queue, bool retains);
  ~CommandBuffer() override;

  bool retains() const { return retains_; }
  const CommandQueue& queue() const { return *queue_; }
  const std::vector<std::shared_ptr<Step>>& steps() const { return steps_; }
  bool is_transient() const override { return handlers_returned_; }

  void end_encoder() { has_open_encoder_ = false; }

  // The scheduler calls these.
  /// Lets go of the lock while the commands run.
  void run_encoder(const Step& step, std::uint32_t seed);
  bool may_signal(const Step& step);
  /// Only the first failure counts.
  void fail(long code, std::string description);
  /// After the last step, completes the command buffer and gives up the reference that it took at its commit.
  std::shared_ptr<CommandBuffer> end_step();
  void run_handlers();

 private:
  /// MTLCommandBufferStatus.
  enum class Status : std::size_t { not_enqueued = 0, committed = 2, scheduled = 3, completed = 4, error = 5 };

  static const Class& type();

  bool check_uncommitted() const;
  bool check_between_encoders() const;
  void check_references(const Step& step);
  Step& add_step(Step::Kind kind);
  bool open_encoder();
  void add_event_step(Step::Kind kind, Event& event, std::uint64_t value);
  void take_injected_failure();

  Handle* serial_compute_encoder() { return compute_encoder(0); }
  Handle* compute_encoder(std::size_t dispatch_type);
  Handle* blit_encoder();
  void encode_wait(Event& event, std::uint64_t value) { add_event_step(Step::Kind::wait, event, value); }
  void encode_signal(Event& event, std::uint64_t value) { add_event_step(Step::Kind::signal, event, value); }
  void add_handler(const void* block);
  void commit();
  void wait_until_completed();
  bool has_ended() const { return status_ >= Status::completed; }
  Handle* error() const;
  double start_time() const { return has_ended() ? start_time_ : 0; }

  const std::shared_ptr<CommandQueue> queue_;
  const bool retains_;
  const std::uint64_t capture_;
  std::vector<std::shared_ptr<Step>> steps_;
  std::vector<Block<Handle*>> handlers_;
  bool has_open_encoder_ = false;

  Status status_ = Status::not_enqueued;
  std::shared_ptr<CommandBuffer> self_;
  std::size_t unended_steps_ = 0;
  std::optional<long> injected_error_;
  std::size_t commands_before_injected_error_ = 0;
  std::shared_ptr<ErrorObject> error_;
  bool reported_dead_object_ = false;
  double start_time_ = 0;
  double end_time_ = 0;
  bool handlers_returned_ = false;
  std::condition_variable finished_;
};

}  // namespace anymetal::metal_emulator
