#include <atomic>
#include <numeric>
#include <thread>

#include "conformance/queued_work.h"

namespace anymetal::testing {
namespace {

ANYMETAL_CONFORMANCE_SUITE(HostCalls);

TEST_P(HostCalls, RunOnceOnAnotherThreadAfterTheirWaits) {
  const Queue queue(device());
  const Event gate;
  const Event done;
  std::atomic<int> held_runs = 0;
  std::vector<std::thread::id> free_runs;
  queue.call([&] { ++held_runs; }, {{gate.at(1)}, {done.at(2)}});
  queue.call([&] { free_runs.push_back(std::this_thread::get_id()); }, {.signal = {done.at(1)}});
  done.wait(1, patience);
  EXPECT_EQ(held_runs, 0);
  gate.signal(1);
  done.wait(2, patience);
  EXPECT_EQ(held_runs, 1);
  EXPECT_THAT(free_runs, ::testing::ElementsAre(::testing::Ne(std::this_thread::get_id())));
  EXPECT_THAT([&] { queue.call(nullptr); }, fails_with<ArgumentError>("function"));
}

TEST_P(HostCalls, OfOneQueueRunInOrder) {
  const Queue queue(device());
  Words expected(200);
  std::iota(expected.begin(), expected.end(), 0);
  Words ran;
  for (const std::uint32_t i : expected) queue.call([&ran, i] { ran.push_back(i); });
  queue.synchronize(patience);
  EXPECT_EQ(ran, expected);
}

TEST_P(HostCalls, DelayOnlyTheirSignalsAndSynchronize) {
  const Queue queue(device());
  const Buffer buffer = device().allocate(4);
  const Event may_return;
  const Event returned;
  const Event filled;
  queue.call(waiting_for(may_return, 1), {.signal = {returned.at(1)}});
  queue.fill(buffer, 7U, {.signal = {filled.at(1)}});
  filled.wait(1, patience);
  EXPECT_EQ(download(buffer), Words{7});
  EXPECT_EQ(returned.value(), 0);
  EXPECT_THAT(synchronizing(queue, moment), times_out());
  EXPECT_THAT(synchronizing(device(), moment), times_out());
  may_return.signal(1);
  queue.synchronize(patience);
  EXPECT_EQ(returned.value(), 1);
}

TEST_P(HostCalls, OneThatSignalsBeforeItStartsCannotFailItsEvents) {
  const Queue queue(device());
  const Event started;
  const Event may_return;
  const auto function = [=] {
    may_return.wait(1, patience);
    throw FormatError("late");
  };
  queue.call(function, {.signal = {started.at(1)}}, CallSignals::Before);
  queue.barrier({{started.at(1)}, {may_return.at(1)}});
  EXPECT_THAT(synchronizing(queue), fails_with<FormatError>("late"));
  EXPECT_EQ(started.value(), 1);
}

TEST_P(HostCalls, AManualOneLeavesItsSignalsToWhoeverHasTheEvents) {
  const Queue queue(device());
  const Event manual;
  const Event done;
  queue.call([] {}, {.signal = {manual.at(1)}}, CallSignals::Manual);
  queue.synchronize(patience);
  queue.barrier({{manual.at(1)}, {done.at(1)}});
  EXPECT_THAT(waiting_for(done, 1, moment), times_out());
  manual.signal(1);
  EXPECT_NO_THROW(done.wait(1, patience));
}

TEST_P(HostCalls, AnExceptionFailsEverySignalAndSparesLaterCalls) {
  const Queue queue(device());
  for (const CallSignals signals : {CallSignals::After, CallSignals::Manual}) {
    const std::array<Event, 2> events;
    bool later_has_run = false;
    queue.call([] { throw std::out_of_range("thrown"); }, {.signal = {events[0].at(1), events[1].at(5)}}, signals);
    queue.call([&] { later_has_run = true; });
    for (const Event& event : events) EXPECT_THAT(waiting_for(event, 1), fails_with<std::out_of_range>("thrown"));
    EXPECT_THAT(synchronizing(queue), fails_with<std::out_of_range>("thrown"));
    EXPECT_TRUE(later_has_run);
  }
}

TEST_P(HostCalls, AFailedWaitDropsTheFunctionAndFailsItsSignals) {
  const Queue queue(device());
  const auto runs = std::make_shared<int>(0);
  const Event gate;
  gate.fail("planted");
  for (const CallSignals signals : {CallSignals::After, CallSignals::Before, CallSignals::Manual}) {
    const Event done;
    queue.call([runs] { ++*runs; }, {{gate.at(1)}, {done.at(1)}}, signals);
    EXPECT_THAT(waiting_for(done, 1), fails_as_planted());
  }
  EXPECT_EQ(*runs, 0);
  EXPECT_EQ(runs.use_count(), 1);
}

TEST_P(HostCalls, MayUseTheDeviceWhileWorkOnTheSameBytesWaitsForThem) {
  const Trace trace(device());
  const Queue queue(device());
  const Event step;
  Words seen;
  const auto function = [&] {
    seen = download(trace.word());
    trace.append(device().stream(), 2);
    device().synchronize(patience);
    queue.submit(trace.step(3));
    trace.append(device().stream(), 4);
  };
  queue.submit(trace.step(5), {.wait = {step.at(2)}});
  queue.call(function, {{step.at(1)}, {step.at(2)}});
  queue.submit(trace.step(1), {.signal = {step.at(1)}});
  queue.synchronize(patience);
  EXPECT_EQ(seen, Trace::of({1}));
  EXPECT_EQ(download(trace.word()), Trace::of({1, 2, 3, 4, 5}));
}

TEST_P(HostCalls, CannotSynchronizeTheirOwnQueue) {
  const Queue queue(device());
  queue.call(synchronizing(queue));
  EXPECT_THAT(synchronizing(queue), fails_with<ArgumentError>("its own queue"));
}

TEST_P(HostCalls, MayHoldTheLastHandlesOfWhatTheyUse) {
  const Event gate;
  const Event done;
  Words seen;
  {
    const Queue queue(device());
    const Event manual;
    const auto function = [&, queue, manual, buffer = device().upload(Words{7})] {
      seen = download(buffer);
      queue.barrier({.signal = {manual.at(1)}});
    };
    queue.call(function, {{gate.at(1)}, {manual.at(1)}}, CallSignals::Manual);
    queue.barrier({{manual.at(1)}, {done.at(1)}});
  }
  gate.signal(1);
  done.wait(1, patience);
  EXPECT_EQ(seen, Words{7});
}

TEST_P(HostCalls, AnExceptionSparesTheSignalsAlreadyMade) {
  const Event made;
  const Event missing;
  const auto function = [=] {
    made.signal(1);
    throw DeviceError("planted");
  };
  Queue(device()).call(function, {.signal = {made.at(1), missing.at(1)}}, CallSignals::Manual);
  EXPECT_THAT(waiting_for(missing, 1), fails_as_planted());
  EXPECT_EQ(made.value(), 1);
}

TEST_P(HostCalls, WaitForTheHeldWorkThatTheySubmit) {
  const Queue queue(device());
  const Buffer buffer = device().upload(Words{0});
  const Event submitted;
  const Event gate;
  const Event returned;
  Words seen;
  const auto function = [&] {
    queue.fill(buffer, 7U, {.wait = {gate.at(1)}});
    EXPECT_THAT(synchronizing(device(), moment), times_out());
    submitted.signal(1);
    seen = download(buffer);
  };
  queue.call(function, {.signal = {returned.at(1)}});
  submitted.wait(1, patience);
  EXPECT_THAT(waiting_for(returned, 1, moment), times_out());
  gate.signal(1);
  returned.wait(1, patience);
  EXPECT_EQ(seen, Words{7});
}

TEST_P(HostCalls, TheirExceptionsMayOwnEvents) {
  struct Cancelled {
    Event reason;
  };
  for (int round = 0; round < 5; ++round) {
    const Queue queue(device());
    queue.call([] { throw Cancelled{Event()}; });
    EXPECT_THROW(queue.synchronize(patience), Cancelled);
  }
}

}  // namespace
}  // namespace anymetal::testing
