#pragma once

#include "conformance/suite.h"

// What the tests of events, queues and streams share.
namespace anymetal::testing {

inline constexpr std::chrono::seconds no_time{0};

inline auto fails_as_planted() {
  return fails_with<DeviceError>("planted");
}

inline auto times_out() {
  return fails_with<TimeoutError>("timed out");
}

inline auto waiting_for(const Event& event, std::uint64_t value, Timeout timeout = patience) {
  return [=] { event.wait(value, timeout); };
}

/// For a stream, a queue or a device.
template <class Owner>
auto synchronizing(const Owner& owner, Timeout timeout = patience) {
  return [=] { owner.synchronize(timeout); };
}

inline auto downloading(const Buffer& buffer) {
  return [=] { buffer.device().stream().download(buffer, Bytes(buffer.size())); };
}

inline CommandBuffer failing_commands(const Buffer& target) {
  CommandBuffer commands(target.device(), CommandBuffer::Mode::OneShot);
  encode_failure(commands, target);
  return commands;
}

/// Appends a digit in base 31 to a word, so that the word tells which steps ran and in what order.
class Trace {
 public:
  explicit Trace(const Device& device)
      : mix_(test_kernel(device, "mix_into")), zero_(device.upload(Words{0})), word_(device.upload(Words{0})) {}

  const Buffer& word() const { return word_; }

  void append(const Encoder& encoder, std::uint32_t digit) const {
    encoder.dispatch(mix_, {zero_, word_, digit}, {.threads = {1}});
  }

  CommandBuffer step(std::uint32_t digit) const {
    CommandBuffer commands(word_.device(), CommandBuffer::Mode::OneShot);
    append(commands, digit);
    return commands;
  }

  static Words of(const Words& digits) {
    std::uint32_t word = 0;
    for (const std::uint32_t digit : digits) word = word * 31 + digit;
    return {word};
  }

 private:
  Pipeline mix_;
  Buffer zero_;
  Buffer word_;
};

}  // namespace anymetal::testing
