#include <sys/wait.h>
#include <unistd.h>
#include <fstream>
#include <future>

#include "conformance/queued_work.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace anymetal::testing {
namespace {

ANYMETAL_CONFORMANCE_SUITE(Process);

TEST_P(Process, AForkedChildGetsErrorsAndTheParentCarriesOn) {
  std::optional buffer = device().upload(Words{3});
  std::optional stream = Stream(device());
  std::optional queue = Queue(device());
  std::optional gate = Event();
  queue->fill(*buffer, 7U, {.wait = {gate->at(1)}});
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(patience.count());
    const std::vector<std::function<void()>> uses{
        [&] { stream->fill(*buffer, 0); },
        [&] { stream->signal(*gate, 1); },
        [&] { stream->wait(*gate, 1); },
        [&] { stream->synchronize(); },
        [&] { download(*buffer); },
        [&] { queue->fill(*buffer, 0); },
        [&] { queue->call([] {}); },
        [&] { queue->allocate(4); },
        [&] { queue->synchronize(); },
        [&] { gate->signal(1); },
        [&] { gate->wait(1); },
        [&] { device().allocate(4); },
        [&] { device().synchronize(); },
        [&] { Queue(device()).barrier({}); },
    };
    const auto first_allowed = std::ranges::find_if_not(uses, ::testing::Matches(fails_with<DeviceError>("spawn")));
    gate.reset();
    queue.reset();
    stream.reset();
    buffer.reset();
    ::_exit(static_cast<int>(uses.end() - first_allowed));
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  gate->signal(1);
  EXPECT_EQ(download(*buffer), Words{7});
}

TEST_P(Process, ExitsCleanlyWithPendingWorkAndHandlesInGlobals) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto queue_and_exit = [&] {
    ::alarm(patience.count());
    alignas(4096) static std::array<std::uint32_t, 1024> host{};
    static const Buffer imported = device().import_host(host.data(), sizeof(host), [] {});
    static const Buffer target = device().allocate(8);
    static const Stream stream(device());
    static const Queue queue(device());
    static const Event gate;
    static const Event done;
    const Event started;
    queue.call([] { Event().wait(1); }, {.signal = {started.at(1)}}, CallSignals::Before);
    started.wait(1, patience);
    queue.call([] {});
    queue.copy(device().upload(Words{1, 2}), target, {{gate.at(1)}, {done.at(1)}});
    Queue(device()).call([kept = imported] {}, {.wait = {done.at(1)}});
    const Pipeline slow = test_kernel(device(), "slow_copy");
    for (int i = 0; i < 40; ++i) {
      stream.dispatch(slow, {imported, target, slow_rounds / 10}, {.threads = {1}});
      order(stream);
    }
    Queue(device()).copy(target, imported.range(0, 8), {.signal = {done.at(2)}});
    stream.fill(target, 0);
    std::exit(0);
  };
  EXPECT_EXIT(queue_and_exit(), ::testing::ExitedWithCode(0), "");
}

class Growth : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (modes().hazards != Hazards::Ranges || modes().shuffles) {
      GTEST_SKIP() << "it is slow, and only the reference mode changes what a submission keeps";
    }
  }

  /// Runs a tenth of the steps to warm up and then the rest, on a thread that knows nothing of the runtime.
  static std::int64_t growth_over(std::uint32_t steps, const std::function<void(std::uint32_t)>& step) {
    const auto measure = [&] {
      for (std::uint32_t i = 0; i < steps / 10; ++i) step(i);
      const std::int64_t warm = resident_bytes();
      for (std::uint32_t i = steps / 10; i < steps; ++i) step(i);
      return resident_bytes() - warm;
    };
    return std::async(std::launch::async, measure).get();
  }

  static void expect_flat([[maybe_unused]] std::int64_t growth) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "the results are checked, but not resident memory, since a sanitizer holds on to what is freed";
#elif !defined(__GLIBC__)
    GTEST_SKIP() << "the results are checked, but not resident memory, which is measured only with glibc on Linux";
#else
    EXPECT_LT(growth, 2 << 20);
#endif
  }

 private:
  static std::int64_t resident_bytes() {
#ifdef __GLIBC__
    ::malloc_trim(0);  // Or a leak could hide in what earlier tests have freed.
    std::int64_t total_pages = 0;
    std::int64_t resident_pages = 0;
    EXPECT_TRUE(std::ifstream("/proc/self/statm") >> total_pages >> resident_pages);
    return resident_pages * ::sysconf(_SC_PAGESIZE);
#else
    return 0;
#endif
  }
};
INSTANTIATE_TEST_SUITE_P(On, Growth, ::testing::ValuesIn(all_setups()), ::testing::PrintToStringParamName());

TEST_P(Growth, AMillionDispatchesTakeFlatMemory) {
  constexpr std::uint32_t steps = 1'000'000;
  const Pipeline sum = test_kernel(device(), "sum");
  const Buffer one = device().upload(Words{1});
  const Buffer total = device().upload(Words{0});
  const std::int64_t growth = growth_over(
      steps, [&](std::uint32_t /*step*/) { device().stream().dispatch(sum, {one, total}, {.threads = {1}}); });
  EXPECT_EQ(download(total), Words{steps});
  expect_flat(growth);
}

TEST_P(Growth, SubmissionsWithEventsTakeFlatMemory) {
  constexpr std::uint32_t steps = 50'000;
  const Buffer total = device().upload(Words{0});
  const CommandBuffer commands(device());
  commands.dispatch(test_kernel(device(), "sum"), {device().upload(Words{1}), total}, {.threads = {1}});
  const Queue queue(device());
  const Event done;
  const std::int64_t growth = growth_over(steps, [&](std::uint32_t step) {
    const Event gate;
    queue.submit(commands, {{gate.at(1), done.at(step)}, {done.at(step + 1)}});
    gate.signal(1);
    // A queue never blocks, so its caller bounds what is in flight.
    if (step % 100 == 99) done.wait(step + 1, patience);
  });
  EXPECT_EQ(download(total), Words{steps});
  expect_flat(growth);
}

}  // namespace
}  // namespace anymetal::testing
