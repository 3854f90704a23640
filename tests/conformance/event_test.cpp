#include <future>

#include "conformance/queued_work.h"

namespace anymetal::testing {
namespace {

// Events that only the host uses belong to no device, so these run once.

TEST(Events, StartAtTheirInitialValueAndMayJump) {
  EXPECT_EQ(Event().value(), 0);
  const Event event(3, "frames");
  EXPECT_EQ(event.label(), "frames");
  EXPECT_EQ(event.value(), 3);
  for (const std::uint64_t value : {std::uint64_t{4}, std::uint64_t{1} << 40, ~std::uint64_t{0}}) {
    event.signal(value);
    EXPECT_EQ(event.value(), value);
  }
}

TEST(Events, OnlyGrow) {
  const Event event(3, "frames");
  EXPECT_THAT([&] { event.signal(3); }, fails_with<ArgumentError>("'frames'", "only grows"));
  EXPECT_THAT([&] { event.signal(2); }, fails_with<ArgumentError>("only grows"));
  EXPECT_EQ(event.value(), 3);
}

TEST(Events, EmptyListsAndReachedValuesNeedNoTime) {
  const Event event(3);
  EXPECT_NO_THROW(wait_all({}, no_time));
  EXPECT_EQ(wait_any({}, no_time), 0);
  for (const std::uint64_t value : {3, 3, 0, 2}) EXPECT_NO_THROW(event.wait(value, no_time));
}

TEST(Events, AMissedDeadlineSaysWhyAndChangesNothing) {
  const Event event(3, "frames");
  for (const Timeout timeout : {Timeout(no_time), Timeout(moment), Timeout(-moment)}) {
    EXPECT_THAT(waiting_for(event, 4, timeout), fails_with<TimeoutError>("'frames'", "reach 4", "at 3"));
  }
  EXPECT_EQ(event.value(), 3);
  event.signal(4);
  EXPECT_NO_THROW(event.wait(4, no_time));
}

TEST(Events, WaitAllNeedsEveryPointAndWaitAnyNeedsOne) {
  const Event first;
  const Event second;
  const std::vector points{first.at(1), second.at(2)};
  second.signal(1);
  EXPECT_THAT([&] { wait_any(points, moment); }, times_out());
  second.signal(2);
  EXPECT_EQ(wait_any(points, no_time), 1);
  EXPECT_THAT([&] { wait_all(points, moment); }, times_out());
  first.signal(1);
  EXPECT_EQ(wait_any(points, no_time), 0);
  EXPECT_NO_THROW(wait_all(points, no_time));
}

TEST(Events, ASignalBeyondTheirValuesWakesAllWaiters) {
  const Event event;
  std::vector<std::future<void>> waiters;
  for (const std::uint64_t value : {1, 2, 2, 9}) {
    waiters.push_back(std::async(std::launch::async, waiting_for(event, value)));
  }
  // The longest timeout must not overflow into the past.
  waiters.push_back(std::async(std::launch::async, waiting_for(event, 5, std::chrono::nanoseconds::max())));
  for (const auto& waiter : waiters) EXPECT_EQ(waiter.wait_for(moment), std::future_status::timeout);
  event.signal(10);
  for (auto& waiter : waiters) EXPECT_NO_THROW(waiter.get());
}

TEST(Events, TwoThreadsPingPong) {
  constexpr std::uint64_t rounds = 1000;
  const Event ping;
  const Event pong;
  std::uint64_t ball = 0;
  auto other = std::async(std::launch::async, [&] {
    for (std::uint64_t round = 1; round <= rounds; ++round) {
      ping.wait(round, patience);
      ++ball;
      pong.signal(round);
    }
  });
  for (std::uint64_t round = 1; round <= rounds; ++round) {
    ping.signal(round);
    pong.wait(round, patience);
    EXPECT_EQ(ball, round);
  }
  other.get();
}

TEST(Events, TheFirstFailureStaysWithItsType) {
  const Event event(3);
  EXPECT_THAT([&] { event.fail(std::exception_ptr()); }, fails_with<ArgumentError>("exception"));
  event.fail(std::make_exception_ptr(FormatError("first")));
  event.fail("second");
  const auto is_first = fails_with<FormatError>("first");
  EXPECT_THAT([&] { event.value(); }, is_first);
  EXPECT_THAT(waiting_for(event, 3), is_first);
  EXPECT_THAT(waiting_for(event, 4), is_first);
  EXPECT_THAT([&] { event.signal(4); }, is_first);
  EXPECT_THAT(([&] { wait_any({Event(1).at(1), event.at(4)}, patience); }), is_first);
}

TEST(Events, AFailureWakesWaitsThatAreBlocked) {
  const Event event;
  const std::vector points{Event().at(1), event.at(1)};
  std::array waiters{std::async(std::launch::async, waiting_for(event, 1)),
                     std::async(std::launch::async, [&] { wait_all(points, patience); }),
                     std::async(std::launch::async, [&] { wait_any(points, patience); })};
  for (const auto& waiter : waiters) EXPECT_EQ(waiter.wait_for(moment), std::future_status::timeout);
  event.fail("planted");
  for (auto& waiter : waiters) {
    // A wait that slept through the failure would also throw it, once its time had run out.
    EXPECT_EQ(waiter.wait_for(patience / 2), std::future_status::ready);
    EXPECT_THAT([result = waiter.share()] { result.get(); }, fails_as_planted());
  }
}

}  // namespace
}  // namespace anymetal::testing
