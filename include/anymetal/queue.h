#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "anymetal/command_buffer.h"
#include "anymetal/event.h"

namespace anymetal {

namespace runtime {
class QueueState;
}

/// When a submission may start, and what it signals when it has ended. If it fails, or something that it waits for
/// does, it fails those events instead.
struct Order {
  std::vector<TimePoint> wait = {};
  std::vector<TimePoint> signal = {};
};

/// When a host call's events are signalled. If the function throws, those not yet signalled fail with its exception.
enum class CallSignals : std::uint8_t {
  After,   ///< When the function has returned.
  Before,  ///< Just before it starts, so that it delays nothing.
  Manual,  ///< By the function, or by whatever it hands the events to.
};

/// Takes work that is ordered by events. No call but `synchronize` waits for an event.
///
/// A submission is *held* until each signal that it waits for has been made or submitted, so a consumer may be
/// submitted before its producer, even on one queue. Only then does it take its place in the order of calls, behind
/// the earlier work of this queue and the earlier work on the same memory. The thread that signals does this, so
/// another that merely sees the signal must wait for the submission's own before it encodes commands on that memory.
///
/// Copies name the same queue, and any thread may use them. Work outlives the queue.
class Queue {
 public:
  explicit Queue(const Device& device);

  Device device() const;

  void submit(const CommandBuffer& commands, const Order& order = {}, const BindingTable& table = {}) const;
  /// A submission with no commands.
  void barrier(const Order& order) const;

  // Each of these submits one command of an Encoder.
  void copy(const Buffer& source, const Buffer& target, const Order& order = {}) const;
  void fill(const Buffer& target, FillPattern pattern, const Order& order = {}) const;
  template <class Container>
  void update(const Container& host, const Buffer& target, const Order& order = {}) const {
    update_bytes(std::as_bytes(std::span(host)), target, order);
  }
  void update_bytes(std::span<const std::byte> host, const Buffer& target, const Order& order = {}) const;

  /// Runs `function` on a thread of the queue's, one call at a time, unless its waits fail. It may use the device, but
  /// must not wait for a later call of this queue. Later submissions wait for it only through its signals.
  ///
  /// Held work may be waiting for the call, so its downloads, mappings and `Device::synchronize` wait only for the held
  /// work that it submitted itself.
  void call(std::function<void()> function, const Order& order = {}, CallSignals signals = CallSignals::After) const;

  /// The buffer gets its memory when the submission stops being held; until then it can only be recorded, or given to
  /// submissions that wait for this one. It may reuse dropped memory that the work before it still uses.
  Buffer allocate(std::size_t size, const Order& order = {}, const BufferOptions& options = {}) const;
  /// Takes a whole allocation's memory away once the waits are reached, whatever handles remain; any use after that
  /// is an error. If a wait fails, the buffer stays as it was.
  void free(const Buffer& buffer, const Order& order = {}) const;

  /// Waits for all earlier submissions, held ones too. Throws the first failure among them, once.
  void synchronize(Timeout timeout = {}) const;

 private:
  std::shared_ptr<runtime::QueueState> state_;
};

}  // namespace anymetal
