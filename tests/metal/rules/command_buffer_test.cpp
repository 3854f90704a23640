// How command buffers complete, fail, wait and fill their queue.
#include <chrono>
#include <future>
#include <thread>

#include "fixture.h"

namespace anymetal::metal_emulator::rules {
namespace {

using namespace std::chrono_literals;

/// How long to watch for what must not happen. A slow machine can hide a fault here, but cannot fail a test.
constexpr auto a_while = 100ms;

/// Nothing if it has not failed.
std::optional<NS::Integer> error_code(MTL::CommandBuffer* commands) {
  EXPECT_EQ(commands->status(),
            commands->error() != nullptr ? MTL::CommandBufferStatusError : MTL::CommandBufferStatusCompleted);
  return commands->error() != nullptr ? std::optional(commands->error()->code()) : std::nullopt;
}

using Completion = EmulatorTest;

TEST_F(Completion, WaitsOutAPauseAndRevealsTheTimes) {
  MTL::Buffer* buffer = make_buffer(4);
  MTL::CommandBuffer* commands = make_commands();
  encode_fill(commands, buffer, 1);
  EXPECT_EQ(commands->status(), MTL::CommandBufferStatusNotEnqueued);
  {
    const Pause pause;
    commands->commit();
    std::this_thread::sleep_for(a_while);
    EXPECT_EQ(commands->status(), MTL::CommandBufferStatusCommitted);
    EXPECT_EQ(words(buffer)[0], 0U);
  }
  commands->waitUntilCompleted();
  EXPECT_EQ(error_code(commands), std::nullopt);
  EXPECT_GT(commands->GPUStartTime(), 0);
  EXPECT_GE(commands->GPUEndTime(), commands->GPUStartTime());
}

TEST_F(Completion, TimesAreZeroWhileItIsHalfDone) {
  change(&Settings::wait_timeout, 1h);
  MTL::SharedEvent* event = make_event();
  MTL::CommandBuffer* commands = make_commands();
  encode_fill(commands, make_buffer(4), 1);
  commands->encodeWait(event, 1);
  commands->commit();
  while (commands->status() == MTL::CommandBufferStatusCommitted) std::this_thread::yield();
  EXPECT_EQ(commands->status(), MTL::CommandBufferStatusScheduled);
  EXPECT_EQ(commands->GPUStartTime(), 0);
  EXPECT_EQ(commands->GPUEndTime(), 0);
  event->setSignaledValue(1);
}

TEST_F(Completion, RunsEachHandlerOnAnotherThreadBeforeTheWaitEnds) {
  MTL::CommandBuffer* commands = make_commands();
  std::vector<std::thread::id> threads;
  const MTL::HandlerFunction handler = [&](MTL::CommandBuffer* completed) {
    EXPECT_EQ(completed, commands);
    EXPECT_EQ(completed->status(), MTL::CommandBufferStatusCompleted);
    threads.push_back(std::this_thread::get_id());
  };
  commands->addCompletedHandler(handler);
  commands->addCompletedHandler(handler);
  run(commands);
  EXPECT_EQ(threads.size(), 2U);
  EXPECT_THAT(threads, ::testing::Each(::testing::Ne(std::this_thread::get_id())));
}

using InjectedFailure = EmulatorTest;

TEST_F(InjectedFailure, RunsHandlersAndPartOfTheWorkButNoSignal) {
  MTL::Buffer* log = make_buffer(4);
  MTL::SharedEvent* event = make_event();
  MTL::CommandBuffer* commands = make_commands();
  encode_compute(commands, [&](Compute* encoder) {
    for (const std::uint32_t digit : {1, 2, 3, 4}) append_digit(encoder, log, digit);
  });
  commands->encodeSignalEvent(event, 1);
  std::optional<NS::Integer> seen_by_handler;
  commands->addCompletedHandler([&](MTL::CommandBuffer* failed) { seen_by_handler = error_code(failed); });

  fail_next_command_buffer(MTL::CommandBufferErrorOutOfMemory);
  run(commands);
  EXPECT_EQ(seen_by_handler, MTL::CommandBufferErrorOutOfMemory);
  EXPECT_EQ(words(log)[0], 12U);
  EXPECT_EQ(event->signaledValue(), 0U);
}

TEST_F(InjectedFailure, HitsOneCommandBufferAndCountsOnlyThoseWithAnEncoder) {
  MTL::CommandQueue* queue = make_queue();
  const auto outcome = [&](bool has_encoder) {
    MTL::CommandBuffer* commands = queue->commandBuffer();
    if (has_encoder) encode_fill(commands, make_buffer(4), 1);
    run(commands);
    return error_code(commands);
  };
  fail_next_command_buffer(MTL::CommandBufferErrorPageFault, 1);
  EXPECT_EQ(outcome(true), std::nullopt);
  EXPECT_EQ(outcome(false), std::nullopt);
  EXPECT_EQ(outcome(true), MTL::CommandBufferErrorPageFault);
  EXPECT_EQ(outcome(true), std::nullopt);
}

class Events : public EmulatorTest {
 protected:
  /// Commits a wait, and then a fill of `buffer_` with ones.
  MTL::CommandBuffer* fill_after(std::uint64_t value) {
    MTL::CommandBuffer* commands = make_commands();
    commands->encodeWait(event_, value);
    encode_fill(commands, buffer_, 1);
    commands->commit();
    return commands;
  }

  static std::optional<NS::Integer> outcome_of(MTL::CommandBuffer* commands) {
    commands->waitUntilCompleted();
    return error_code(commands);
  }

  MTL::CommandBuffer* signal(std::uint64_t value) {
    MTL::CommandBuffer* commands = make_commands();
    commands->encodeSignalEvent(event_, value);
    return commands;
  }

  MTL::SharedEvent* event_ = make_event();
  MTL::Buffer* buffer_ = make_buffer(4);
};

TEST_F(Events, OnlyMoveUpward) {
  event_->setSignaledValue(5);
  event_->setSignaledValue(4);
  EXPECT_EQ(event_->signaledValue(), 5U);
  run(signal(3));
  EXPECT_EQ(event_->signaledValue(), 5U);
  run(signal(6));
  EXPECT_EQ(event_->signaledValue(), 6U);
}

TEST_F(Events, WaitPassesAtOrAboveItsValueAndElseTimesOut) {
  change(&Settings::wait_timeout, 0ms);
  event_->setSignaledValue(5);
  EXPECT_EQ(outcome_of(fill_after(6)), MTL::CommandBufferErrorTimeout);
  EXPECT_EQ(words(buffer_)[0], 0U);
  EXPECT_EQ(outcome_of(fill_after(5)), std::nullopt);
  EXPECT_EQ(outcome_of(fill_after(4)), std::nullopt);
}

TEST_F(Events, WaitTimesOutNoSoonerThanItIsSetTo) {
  change(&Settings::wait_timeout, a_while);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(outcome_of(fill_after(1)), MTL::CommandBufferErrorTimeout);
  EXPECT_GE(std::chrono::steady_clock::now() - start, a_while);
}

TEST_F(Events, WaitHoldsBackWorkUntilTheCpuSignals) {
  change(&Settings::wait_timeout, 1h);
  MTL::CommandBuffer* commands = fill_after(2);
  event_->setSignaledValue(1);
  std::this_thread::sleep_for(a_while);
  EXPECT_EQ(words(buffer_)[0], 0U);
  event_->setSignaledValue(2);
  EXPECT_EQ(outcome_of(commands), std::nullopt);
  EXPECT_EQ(words(buffer_)[0], 0x01010101U);
}

TEST_F(Events, WaitOutlastsTheTimeoutIfAnotherQueueWillSignal) {
  change(&Settings::wait_timeout, 0ms);
  MTL::CommandBuffer* slow = make_commands();
  // This keeps the signal back, so that the other queue finds its wait unmet.
  for (int i = 0; i < 16; ++i) encode_fill(slow, make_buffer(1 << 20), 1);
  slow->encodeSignalEvent(event_, 1);
  slow->commit();
  EXPECT_EQ(outcome_of(fill_after(1)), std::nullopt);
}

TEST_F(Events, WaitTimesOutIfTheSignallingCommandBufferFails) {
  change(&Settings::wait_timeout, 0ms);
  MTL::CommandBuffer* failing = signal(1);
  encode_fill(failing, make_buffer(4), 1);
  fail_next_command_buffer(MTL::CommandBufferErrorPageFault);
  failing->commit();
  EXPECT_EQ(outcome_of(fill_after(1)), MTL::CommandBufferErrorTimeout);
}

class FullQueue : public EmulatorTest {
 protected:
  /// Returns once another thread has asked for a command buffer.
  static std::future<void> ask_for_another(MTL::CommandQueue* queue) {
    const std::uint64_t asked_before = call_counts()["commandBuffer"];
    std::future<void> granted = std::async(std::launch::async, [queue] {
      const Pool pool;
      queue->commandBuffer();
    });
    while (call_counts()["commandBuffer"] == asked_before) std::this_thread::yield();
    return granted;
  }
};

TEST_F(FullQueue, BlocksThe65thCommandBufferUntilOneCompletes) {
  MTL::CommandQueue* queue = make_queue();
  std::future<void> granted;
  {
    const Pause pause;
    for (int i = 0; i < 64; ++i) queue->commandBuffer()->commit();
    granted = ask_for_another(queue);
    EXPECT_EQ(granted.wait_for(a_while), std::future_status::timeout);
  }
  EXPECT_EQ(granted.wait_for(1min), std::future_status::ready);
}

TEST_F(FullQueue, CountsAnUncommittedCommandBufferUntilItDies) {
  MTL::CommandQueue* queue = device()->newCommandQueue(1)->autorelease();
  std::future<void> granted;
  {
    const Pool pool;
    queue->commandBuffer();
    granted = ask_for_another(queue);
    EXPECT_EQ(granted.wait_for(a_while), std::future_status::timeout);
  }
  EXPECT_EQ(granted.wait_for(1min), std::future_status::ready);
}

}  // namespace
}  // namespace anymetal::metal_emulator::rules
