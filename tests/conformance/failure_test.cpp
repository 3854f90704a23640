#include "conformance/forwarding_backend.h"
#include "conformance/queued_work.h"

namespace anymetal::testing {
namespace {

ANYMETAL_CONFORMANCE_SUITE(Failures);

TEST_P(Failures, ReachEverythingThatWaitsForTheSubmission) {
  const Queue queue(device());
  const Queue second(device());
  const Queue elsewhere(Device::open("cpu"));
  const Buffer spoiled = device().allocate(4, {.host_visible = true});
  const Buffer skipped = device().upload(Words{0});
  const Event failed;
  const std::array<Event, 5> spread;
  bool has_run = false;
  second.fill(skipped, 1U, {{failed.at(1)}, {spread[0].at(1)}});
  second.call([&] { has_run = true; }, {{spread[0].at(1)}, {spread[1].at(1)}});
  elsewhere.barrier({{failed.at(1)}, {spread[2].at(1)}});
  queue.submit(failing_commands(spoiled), {.signal = {failed.at(1), spread[3].at(1)}});
  EXPECT_THAT(waiting_for(failed, 1), fails_as_planted());
  second.barrier({{failed.at(1)}, {spread[4].at(1)}});

  for (const Event& event : spread) EXPECT_THAT(waiting_for(event, 1), fails_as_planted());
  for (const Queue& each : {queue, second, elsewhere}) EXPECT_THAT(synchronizing(each), fails_as_planted());
  EXPECT_THAT(downloading(spoiled), fails_as_planted());
  EXPECT_THAT(downloading(skipped), fails_as_planted());
  EXPECT_THAT([&] { return spoiled.map(MapAccess::Read); }, fails_as_planted());
  EXPECT_THAT([&] { device().stream().wait(failed, 1, patience); }, fails_as_planted());
  EXPECT_FALSE(has_run);
}

TEST_P(Failures, AFailedWaitFailsTheSignalsWithTheSameErrorAndRunsNothing) {
  const Queue queue(device());
  const Buffer target = device().allocate(4, Storage::Shared);
  const Mapping mapping = target.map(MapAccess::ReadWrite, {.persistent = true});
  mapping.as<std::uint32_t>()[0] = 3;
  const Event gate;
  const Event never;
  const Event done;
  queue.fill(target, 7U, {{never.at(1), gate.at(1)}, {done.at(1)}});
  gate.fail(std::make_exception_ptr(FormatError("bad input")));
  EXPECT_THAT(waiting_for(done, 1), fails_with<FormatError>("bad input"));
  EXPECT_THAT(downloading(target), fails_with<FormatError>("bad input"));
  never.signal(1);
  device().synchronize(patience);
  EXPECT_EQ(mapping.as<std::uint32_t>()[0], 3);
}

TEST_P(Failures, SpareUnrelatedSubmissionsAndAreThrownOnceByAQueue) {
  const Queue queue(device());
  const Buffer arena = device().allocate(12);
  const Event done;
  queue.fill(arena.range(0, 4), 1U);
  queue.submit(failing_commands(arena.range(4, 4)));
  queue.fill(arena.range(8, 4), 3U, {.signal = {done.at(1)}});
  done.wait(1, patience);
  EXPECT_EQ(download(arena.range(0, 4)), Words{1});
  EXPECT_EQ(download(arena.range(8, 4)), Words{3});
  EXPECT_THAT(synchronizing(queue), fails_as_planted());
  queue.fill(arena.range(4, 4), 2U);
  queue.synchronize(patience);
  EXPECT_EQ(download(arena), (Words{1, 2, 3}));
}

TEST_P(Failures, TheDeviceThrowsEachThatNoWaitHasReported) {
  Queue(device()).submit(failing_commands(device().allocate(4)));
  EXPECT_THAT(synchronizing(device()), fails_as_planted());
  encode_failure(Stream(device()), device().allocate(4));
  Queue(device()).call([] { throw FormatError("from the host"); });
  int thrown = 0;
  for (int i = 0; i < 3; ++i) thrown += ::testing::Matches(::testing::Throws<Error>())(synchronizing(device()));
  EXPECT_EQ(thrown, 2);
  EXPECT_EQ(download(device().upload(Words{5})), Words{5});
}

TEST_P(Failures, FollowTheDataAcrossStreamsAndQueues) {
  const Stream first(device());
  const Stream second(device());
  const Buffer spoiled = device().upload(Words{0});
  const Buffer derived = device().upload(Words{0});
  const Buffer queued = device().upload(Words{0});
  const Event done;
  encode_failure(first, spoiled);
  second.copy(spoiled, derived);
  Queue(device()).copy(derived, queued, {.signal = {done.at(1)}});
  for (const Buffer& buffer : {queued, derived, spoiled}) EXPECT_THAT(downloading(buffer), fails_as_planted());
  EXPECT_THAT(waiting_for(done, 1), fails_as_planted());
  first.fill(spoiled, 1U);
  EXPECT_EQ(download(spoiled), Words{1});
}

TEST_P(Failures, AStreamThrowsItsOwnOnceAndCarriesOn) {
  const Stream stream(device());
  const Buffer buffer = device().allocate(4);
  const Event failed;
  const Event repaired;
  encode_failure(stream, buffer);
  stream.flush();
  stream.signal(failed, 1);
  EXPECT_THAT(synchronizing(stream), fails_as_planted());
  EXPECT_THAT([&] { failed.value(); }, fails_as_planted());
  stream.fill(buffer, 1U);
  stream.signal(repaired, 1);
  stream.synchronize(patience);
  EXPECT_EQ(repaired.value(), 1);
  EXPECT_EQ(download(buffer), Words{1});
}

TEST_P(Failures, SpoiledAndSkippedBytesStayErrorsUntilOverwritten) {
  const Stream stream(device());
  const Buffer first = device().allocate(4);
  const Buffer second = device().allocate(4);
  const Buffer skipped = device().upload(Words{0});
  const CommandBuffer commands(device());
  commands.fill(skipped, 1U);
  encode_failure(stream, first);
  stream.flush();
  stream.submit(commands);
  EXPECT_THAT(downloading(first), fails_as_planted());
  EXPECT_THAT(downloading(skipped), fails_as_planted());
  encode_failure(stream, second);
  EXPECT_THAT(downloading(second), fails_as_planted());
  EXPECT_THAT(downloading(first), fails_as_planted());
  stream.upload(Words{5}, first);
  EXPECT_EQ(download(first), Words{5});
}

TEST_P(Failures, TravelDownALongChain) {
  const Queue queue(device());
  const std::vector<Event> links(2'000);
  for (std::size_t i = links.size() - 1; i > 0; --i) queue.barrier({{links[i - 1].at(1)}, {links[i].at(1)}});
  links.front().fail("planted");
  EXPECT_THAT(waiting_for(links.back(), 1), fails_as_planted());
}

TEST_P(Failures, WorkThatWaitsForADroppedEventFails) {
  const Buffer target = device().upload(Words{0});
  const Event done;
  Queue(device()).fill(target, 1U, {{Event(0, "gate").at(1)}, {done.at(1)}});
  EXPECT_THAT(waiting_for(done, 1), fails_with<DeviceError>("'gate'", "dropped"));
  EXPECT_THAT(downloading(target), fails_with<DeviceError>("dropped"));
}

TEST_P(Failures, ADroppedEventStillGetsItsPendingSignalAndNoMore) {
  const Queue queue(device());
  const Event gate;
  const Event reached;
  const Event beyond;
  {
    const Event link;
    queue.barrier({{link.at(1)}, {reached.at(1)}});
    queue.barrier({{link.at(2)}, {beyond.at(1)}});
    queue.barrier({{gate.at(1)}, {link.at(1)}});
  }
  gate.signal(1);
  EXPECT_THAT(waiting_for(beyond, 1), fails_with<DeviceError>("dropped"));
  EXPECT_NO_THROW(reached.wait(1, patience));
}

TEST_P(Failures, AJoinFailsWithOneProducerWithoutWaitingForTheOthers) {
  const Event failed;
  const Event never;
  const Event joined;
  Queue(device()).barrier({{failed.at(1), never.at(1)}, {joined.at(1)}});
  Queue(device()).submit(failing_commands(device().allocate(4)), {.signal = {failed.at(1)}});
  EXPECT_THAT(waiting_for(joined, 1), fails_as_planted());
}

TEST_P(Failures, AReportInTheMiddleOfASubmissionDoesNotRescueIt) {
  struct Interrupted final : ForwardingBackend {
    Interrupted(std::unique_ptr<backend::Backend> real, std::function<void()>& on_prepare)
        : ForwardingBackend(std::move(real)), interrupt(on_prepare) {}
    std::shared_ptr<backend::Executable> prepare(std::span<const backend::Command> commands) override {
      std::exchange(interrupt, nullptr)();
      return ForwardingBackend::prepare(commands);
    }
    std::function<void()>& interrupt;
  };
  std::function<void()> interrupt;
  const Device interrupted = open_wrapped(GetParam().backend, device().options(), [&](auto real) {
    return std::make_unique<Interrupted>(std::move(real), interrupt);
  });
  const Buffer spoiled = interrupted.allocate(4);
  const Buffer derived = interrupted.allocate(4);
  // Stands for another thread that meets the failure just as the consumer is given to the device.
  interrupt = [&] { EXPECT_THAT(downloading(spoiled), fails_as_planted()); };
  const CommandBuffer consumer(interrupted);
  consumer.copy(spoiled, derived);
  const Event produced;
  const Event consumed;
  Queue(interrupted).submit(consumer, {{produced.at(1)}, {consumed.at(1)}});
  Queue(interrupted).submit(failing_commands(spoiled), {.signal = {produced.at(1)}});
  EXPECT_THAT(waiting_for(consumed, 1), fails_as_planted());
  EXPECT_THAT(downloading(derived), fails_as_planted());
  interrupted.synchronize(patience);
}

TEST_P(Failures, AStreamCanRepairWhatAnEventHasReported) {
  const Stream stream(device());
  const Buffer spoiled = device().allocate(4);
  const Buffer skipped = device().allocate(4);
  const Event failed;
  encode_failure(stream, spoiled);
  stream.signal(failed, 1);
  stream.fill(skipped, 1U);
  EXPECT_THAT(waiting_for(failed, 1), fails_as_planted());
  stream.fill(spoiled, 5U);
  EXPECT_EQ(download(spoiled), Words{5});
  EXPECT_THAT(downloading(skipped), fails_as_planted());
}

TEST_P(Failures, AStreamDoesNotThrowAgainWhatItsDownloadsHaveReported) {
  const Stream stream(device());
  const Buffer buffer = device().allocate(4);
  for (int round = 0; round < 2; ++round) {
    encode_failure(stream, buffer);
    EXPECT_THAT([&] { stream.download(buffer, Words(1)); }, fails_as_planted());
  }
  EXPECT_NO_THROW(stream.synchronize(patience));
}

}  // namespace
}  // namespace anymetal::testing
