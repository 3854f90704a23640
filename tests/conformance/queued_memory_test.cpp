#include "conformance/queued_work.h"

namespace anymetal::testing {
namespace {

ANYMETAL_CONFORMANCE_SUITE(QueuedMemory);

constexpr std::size_t words = 1024;
constexpr std::size_t size = 4 * words;

TEST_P(QueuedMemory, AnAllocationWaitsAndIsDescribedAtOnce) {
  const Event gate;
  const Event backed;
  const Buffer buffer =
      Queue(device()).allocate(size, {{gate.at(1)}, {backed.at(1)}}, {.usage = Usage::Transfer, .label = "scratch"});
  EXPECT_EQ(buffer.size(), size);
  EXPECT_EQ(buffer.device(), device());
  EXPECT_EQ(buffer.storage(), actual(modes().storage));
  EXPECT_EQ(buffer.usage(), Usage::Transfer);
  EXPECT_EQ(buffer.label(), "scratch");
  EXPECT_EQ(buffer.allowed_access(), AllowedAccess::ReadWrite);
  EXPECT_THAT(waiting_for(backed, 1, moment), times_out());
  EXPECT_EQ(counter("active_bytes"), 0);
  EXPECT_THAT([&] { device().stream().fill(buffer, 0); }, fails_with<ArgumentError>("'scratch'", "no memory"));
  gate.signal(1);
  backed.wait(1, patience);
  EXPECT_GE(counter("active_bytes"), size);
  device().stream().fill(buffer, 7U);
  EXPECT_EQ(download(buffer), Words(words, 7));
}

TEST_P(QueuedMemory, CommandsCanBeRecordedBeforeTheirBufferHasMemory) {
  for (const auto mode : {CommandBuffer::Mode::OneShot, CommandBuffer::Mode::Reusable}) {
    const Queue queue(device());
    const Buffer result = device().allocate(size);
    const Event step;
    const Buffer scratch = queue.allocate(size, {{step.at(1)}, {step.at(2)}});
    const CommandBuffer commands(device(), mode);
    commands.dispatch(test_kernel(device(), "set"), {scratch, 7}, {.threads = {words}});
    order(commands);
    commands.copy(scratch, result);
    queue.submit(commands, {{step.at(2)}, {step.at(3)}});
    queue.free(scratch, {.wait = {step.at(3)}});
    step.signal(1);
    EXPECT_EQ(download(result), Words(words, 7));
  }
}

TEST_P(QueuedMemory, CyclesChainAndOverlapInBoundedMemory) {
  constexpr std::uint32_t cycles = 20;
  const std::array queues{Queue(device()), Queue(device())};
  const std::array<Event, 2> chains;
  const Buffer result = device().allocate(4 * cycles);
  const std::uint64_t before = counter("active_bytes");
  Words expected;
  for (std::uint32_t cycle = 0; cycle < cycles; ++cycle) {
    const auto step = [&](std::uint64_t index) {
      const std::uint64_t value = cycle / 2 * 4 + index + 1;
      return Order{{chains[cycle % 2].at(value)}, {chains[cycle % 2].at(value + 1)}};
    };
    const Queue& queue = queues[cycle / 3 % 2];
    const Buffer scratch = queue.allocate(size, step(0));
    queue.fill(scratch, expected.emplace_back(cycle + 100), step(1));
    queue.copy(scratch.range(size - 4, 4), result.range(4 * cycle, 4), step(2));
    queue.free(scratch, step(3));
  }
  for (const Event& chain : chains) chain.signal(1);
  device().synchronize(patience);
  EXPECT_EQ(download(result), expected);
  EXPECT_EQ(counter("active_bytes"), before);
  EXPECT_LT(counter("peak_bytes"), before + 3 * size);
}

TEST_P(QueuedMemory, AFreeWaitsAndThenAnyUseIsAnError) {
  const Queue queue(device());
  const Buffer buffer = queue.allocate(size, {}, {.host_visible = true});
  const CommandBuffer recorded(device());
  recorded.fill(buffer, 7U);
  const Event step;
  const Event late;
  queue.free(buffer, {{step.at(1)}, {step.at(2)}});
  queue.submit(recorded);
  EXPECT_EQ(download(buffer), Words(words, 7));
  queue.fill(buffer, 8U, {{step.at(2)}, {late.at(1)}});
  step.signal(1);

  expect_use_after_free(waiting_for(late, 1));
  expect_use_after_free([&] { device().stream().fill(buffer, 0); });
  expect_use_after_free([&] { device().stream().submit(recorded); });
  expect_use_after_free([&] { queue.submit(recorded); });
  expect_use_after_free([&] { return buffer.map(MapAccess::Read); });
  expect_use_after_free(downloading(buffer.range(4, 4)));
  device().synchronize(patience);
  EXPECT_EQ(counter("active_bytes"), 0);
}

TEST_P(QueuedMemory, WrongFreesAreRefused) {
  const Queue queue(device());
  const Buffer buffer = device().allocate(size, Storage::Shared);
  EXPECT_THAT([&] { queue.free(buffer.range(0, 4)); }, fails_with<ArgumentError>("whole allocation"));
  EXPECT_THAT([&] { Queue(Device::open("cpu")).free(buffer); }, fails_with<ArgumentError>("belongs to"));
  {
    const Mapping mapping = buffer.map(MapAccess::Write);
    queue.free(buffer);
    EXPECT_THAT(synchronizing(queue), fails_with<ArgumentError>("mapped"));
  }
  queue.free(buffer);
  EXPECT_THAT([&] { queue.free(buffer); }, fails_with<ArgumentError>("twice"));
}

TEST_P(QueuedMemory, AFreeWhoseWaitFailedLeavesTheBuffer) {
  const Queue queue(device());
  const Buffer buffer = device().upload(Words{7});
  const Event failed;
  const Event freed;
  queue.free(buffer, {{failed.at(1)}, {freed.at(1)}});
  queue.submit(failing_commands(device().allocate(4)), {.signal = {failed.at(1)}});
  EXPECT_THAT(waiting_for(freed, 1), fails_as_planted());
  EXPECT_EQ(download(buffer), Words{7});
  queue.free(buffer);
  device().synchronize(patience);
  EXPECT_EQ(counter("active_bytes"), 0);
}

TEST_P(QueuedMemory, AnAllocationThatDoesNotFitFailsWhatWaitsForIt) {
  const Device small = open_another({.memory_limit = size});
  const Queue queue(small);
  const Event backed;
  const Event filled;
  const Buffer buffer = queue.allocate(2 * size, {.signal = {backed.at(1)}});
  queue.fill(buffer, 7U, {{backed.at(1)}, {filled.at(1)}});
  EXPECT_THAT(waiting_for(filled, 1), fails_with<OutOfMemoryError>("memory_limit"));
  EXPECT_THAT(downloading(buffer), fails_with<ArgumentError>("no memory"));
  small.synchronize(patience);
}

TEST_P(QueuedMemory, AnotherQueueReusesBusyMemoryOnlyAfterItsLastUse) {
  for (const bool depends : {true, false}) {
    const Queue first(device());
    const Queue second(device());
    const Buffer result = device().allocate(8);
    const Buffer old = device().upload(Words(words, 7));
    const CommandBuffer reader(device());
    reader.dispatch(test_kernel(device(), "slow_copy"), {old, result, slow_rounds}, {.threads = {1}});
    device().synchronize(patience);
    device().trim();
    device().reset_counters();
    const Event freed;
    first.submit(reader);
    first.free(old, {.signal = {freed.at(1)}});
    const Buffer next = second.allocate(size, depends ? Order{.wait = {freed.at(1)}} : Order{});
    second.fill(next, 9U);
    EXPECT_EQ(download(result)[0], 7);
    EXPECT_EQ(download(next), Words(words, 9));
    if (depends) {
      EXPECT_EQ(counter("driver_allocations"), 0);
    }
  }
}

TEST_P(QueuedMemory, AtTheLimitAnAllocationWaitsForARelease) {
  const Device small = open_another({.memory_limit = size});
  const Queue first(small);
  const Queue second(small);
  const Buffer old = first.allocate(size);
  first.fill(old, 7U);
  first.free(old);
  const Buffer next = second.allocate(size);
  second.fill(next, 9U);
  EXPECT_EQ(download(next), Words(words, 9));
  EXPECT_EQ(small.counters().at("peak_bytes"), size);
  small.synchronize(patience);
}

}  // namespace
}  // namespace anymetal::testing
