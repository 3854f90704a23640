#include <sys/wait.h>
#include <unistd.h>

#include "runtime/command_sink.h"
#include "runtime/kernels.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

TEST(Devices, TheSameOptionsGiveTheSameDevice) {
  EXPECT_EQ(Device::open("cpu"), Device::open("CPU:0", {.tuned = Device::open("cpu").options().tuned}));
  EXPECT_NE(Device::open("cpu"), Device::open("cpu", {.threads = 3, .memory_limit = 1 << 30}));
  EXPECT_EQ(Device::open("cpu", {.threads = 3}).info().compute_units, 3);
}

TEST(Devices, BadNamesAndOptionsAreExplained) {
  EXPECT_THAT([] { Device::open("tpu"); }, fails_with<ArgumentError>("'tpu'", "cpu, cuda"));
  EXPECT_THAT([] { Device::open("cuda:x"); }, fails_with<ArgumentError>("'cuda:x'"));
  EXPECT_THAT([] { Device::open("cuda:99"); }, fails_with<DeviceError>("'cuda:99' is not available"));
  EXPECT_THAT([] { Device::open("cpu", {.threads = 0}); }, fails_with<ArgumentError>("threads is 0"));
  for (const BackendInfo& backend : list_backends())
    EXPECT_NE(backend.devices.empty(), backend.unavailable_reason.empty());
}

TEST(Failures, ACommandThatFailsOnTheCpuReachesEveryoneWhoNeedsItsResult) {
  const Device device = Device::open("cpu", {.threads = 2, .memory_limit = 1 << 20});
  const Stream first(device);
  const Stream second(device);
  const Buffer spoiled = device.upload(Words{0});
  const Buffer derived = device.upload(Words{0});
  const std::array<runtime::NativeOperand, 1> operands{{{spoiled, Access::ReadWrite}}};
  runtime::encode_native(first, operands, {[](const auto&) { throw DeviceError("planted"); }});
  second.copy(spoiled, derived);

  Words host{0};
  EXPECT_THAT([&] { second.download(derived, host); }, fails_with<DeviceError>("planted"));
  EXPECT_THAT([&] { first.synchronize(); }, fails_with<DeviceError>("planted"));
  EXPECT_THAT([&] { first.download(spoiled, host); }, fails_with<DeviceError>("planted"));
  first.fill(spoiled, std::uint8_t{1});
  first.download(spoiled, host);
  EXPECT_EQ(host, Words{0x01010101});
  device.synchronize();
}

TEST(Failures, SkippedWorkAndEarlierFailuresStayErrorsUntilOverwritten) {
  const Device device = Device::open("cpu", {.threads = 1, .memory_limit = 1 << 20});
  const Stream stream(device);
  const auto spoil = [&] {
    Buffer buffer = device.upload(Words{0});
    const std::array<runtime::NativeOperand, 1> operands{{{buffer, Access::ReadWrite}}};
    runtime::encode_native(stream, operands, {[](const auto&) { throw DeviceError("planted"); }});
    stream.flush();
    return buffer;
  };
  Words host{0};
  const auto reading = [&](const Buffer& buffer) { return [&] { stream.download(buffer, host); }; };
  const Buffer skipped = device.upload(Words{0});
  const CommandBuffer commands(device);
  commands.fill(skipped, std::uint8_t{1});

  const Buffer first = spoil();
  stream.submit(commands);
  EXPECT_THAT(reading(first), fails_with<DeviceError>("planted"));
  EXPECT_THAT(reading(skipped), fails_with<DeviceError>("planted"));
  const Buffer second = spoil();
  EXPECT_THAT(reading(second), fails_with<DeviceError>("planted"));
  EXPECT_THAT(reading(first), fails_with<DeviceError>("planted"));

  stream.upload(Words{5}, first);
  stream.download(first, host);
  EXPECT_EQ(host, Words{5});
}

class Process : public EachDevice {};
ANYMETAL_ON_EACH_DEVICE(Process);

TEST_P(Process, AForkedChildGetsAnErrorAndTheParentCarriesOn) {
  const Buffer buffer = device().upload(Words{3});
  const pid_t child = ::fork();
  if (child == 0) {
    const bool refused =
        ::testing::Matches(fails_with<DeviceError>("spawn"))([&] { device().stream().fill(buffer, 0); });
    ::_exit(refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(download<std::uint32_t>(buffer), Words{3});
}

TEST_P(Process, ExitsCleanlyWithWorkQueuedAndBuffersInGlobals) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto queue_and_exit = [&] {
    static const Buffer source = device().upload(Words{1, 1});
    static const Buffer target = device().allocate(8);
    static const Stream stream(device());
    const Pipeline slow = test_kernel(device(), "slow_copy");
    for (int i = 0; i < 40; ++i) stream.dispatch(slow, {source, target, slow_rounds / 10}, {.threads = {1}});
    std::exit(0);
  };
  EXPECT_EXIT(queue_and_exit(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace anymetal::testing
