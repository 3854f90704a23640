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

}  // namespace
}  // namespace anymetal::testing
