// Buffers outlive a test in their device's pool. So the conformance suite counts them at its end, with the pools empty.
#include <gtest/gtest.h>

#include "conformance/forwarding_backend.h"
#include "metal/emulator/control.h"

namespace anymetal::testing {
namespace {

class BufferAudit final : public ::testing::Environment {
  void TearDown() override {
    for (const auto& state : wrapped_devices()) Device(*state).trim();
    metal_emulator::wait_until_idle();
    EXPECT_EQ(metal_emulator::live_objects()["MTLBuffer"], 0);
  }
};

[[maybe_unused]] const auto* const installed = ::testing::AddGlobalTestEnvironment(new BufferAudit());

}  // namespace
}  // namespace anymetal::testing
