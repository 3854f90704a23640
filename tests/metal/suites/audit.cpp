// Fails each test that breaks one of Metal's rules, or leaves an object behind.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "metal/emulator/control.h"

namespace anymetal::testing {
namespace {

class Audit final : public ::testing::EmptyTestEventListener {
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    metal_emulator::wait_until_idle();
    EXPECT_THAT(metal_emulator::take_violations(), ::testing::IsEmpty());

    // These belong to devices, which last as long as the process. backend_test.cpp counts them.
    std::map<std::string, std::size_t> leaked = metal_emulator::live_objects();
    for (const char* lasting : {"MTLBuffer", "MTLCommandQueue", "MTLComputePipelineState", "MTLEvent", "MTLFence",
                                "MTLLibrary", "MTLSharedEvent"}) {
      leaked.erase(lasting);
    }
    EXPECT_THAT(leaked, ::testing::IsEmpty());
  }
};

/// GoogleTest owns the listener. It must come after the printer, which is made when the program starts.
class InstallAudit final : public ::testing::Environment {
  void SetUp() override { ::testing::UnitTest::GetInstance()->listeners().Append(new Audit()); }
};

[[maybe_unused]] const auto* const installed = ::testing::AddGlobalTestEnvironment(new InstallAudit());

}  // namespace
}  // namespace anymetal::testing
