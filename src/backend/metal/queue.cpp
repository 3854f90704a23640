#include "backend/metal/queue.h"

namespace anymetal::metal {
namespace {

/// The GPU starts on a long list while the host encodes the rest.
constexpr std::size_t commands_per_command_buffer = 64;

class Queue final : public backend::Queue {
 public:
  Queue(const Gpu& gpu, Progress& progress) : encoder_(gpu), batches_(gpu, progress) {}

  bool is_immediate() const override { return false; }

  void submit(std::span<backend::Command> commands) override {
    attempt([&] { encode(commands); });
  }

  void submit(const std::shared_ptr<const backend::Executable>& executable) override {
    attempt([&] {
      encode(static_cast<const Replay&>(*executable).commands());
      if (encoder_.has_command_buffer()) batches_.submit(encoder_.take());
    });
  }

  // Metal times whole command buffers, so the command gets one to itself.
  void submit_timed(backend::Command command, backend::OnTimed on_timed) override {
    attempt([&] {
      if (encoder_.has_command_buffer()) batches_.submit(encoder_.take());
      encoder_.add(command);
      Encoded alone = encoder_.take();
      alone.on_timed = std::move(on_timed);
      batches_.submit(std::move(alone));
    });
  }

  void fail(backend::FailurePtr failure) override { batches_.fail(std::move(failure)); }

  void signal(std::uint64_t value) override {
    const Pool pool;
    if (!encoder_.has_command_buffer() && batches_.is_idle()) return batches_.close({});
    encoder_.between_encoders().encodeSignalEvent(batches_.event(), value);
    batches_.close(encoder_.take());
  }

  void wait_on_device(backend::Queue& other, std::uint64_t value, backend::Inherit inherit) override {
    const Pool pool;
    Batches& theirs = static_cast<Queue&>(other).batches_;
    if (batches_.follow(theirs, value, inherit)) encoder_.between_encoders().encodeWait(theirs.event(), value);
  }

  std::uint64_t completed() override { return batches_.completed(); }
  bool wait(std::uint64_t value, const Deadline& deadline) override { return batches_.wait(value, deadline); }
  const backend::FailureLog& failures() const override { return batches_.failures(); }

 private:
  /// Earlier commands of a list may have been committed, so a refusal fails the batch, as any later fault would.
  template <class Work>
  void attempt(const Work& work) {
    if (batches_.has_failed()) return;
    const Pool pool;
    try {
      work();
    } catch (...) {
      fail(backend::Failure::current());
    }
    encoder_.end_encoding();
  }

  void encode(std::span<const backend::Command> commands) {
    std::size_t first_since_barrier = 0;
    for (std::size_t index = 0; index < commands.size(); ++index) {
      const backend::Command& command = commands[index];
      if (!command.after.empty() && command.after.front() >= first_since_barrier) {
        encoder_.barrier();
        first_since_barrier = index;
      }
      encoder_.add(command);
      if (encoder_.command_count() >= commands_per_command_buffer) batches_.submit(encoder_.take());
    }
  }

  // Command buffers may not retain the encoder's fence, so the batches end first.
  Encoder encoder_;
  Batches batches_;
};

}  // namespace

std::unique_ptr<backend::Queue> create_queue(const Gpu& gpu, Progress& progress) {
  return std::make_unique<Queue>(gpu, progress);
}

}  // namespace anymetal::metal
