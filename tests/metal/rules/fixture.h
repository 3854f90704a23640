#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>

#include "harness.h"

namespace anymetal::metal_emulator::rules {

/// Gives a test a pool and the default settings, whatever the environment says. Fails it if it leaves a violation or an
/// object behind.
class EmulatorTest : public ::testing::Test {
 protected:
  EmulatorTest() { set_settings({}); }

  void TearDown() override {
    wait_until_idle();
    pool_.reset();
    EXPECT_THAT(take_violations(), ::testing::IsEmpty());
    EXPECT_EQ(live_objects(), objects_before_);
  }

 private:
  std::map<std::string, std::size_t> objects_before_ = live_objects();
  std::optional<Pool> pool_{std::in_place};
};

inline auto Breaks(Rule rule) {
  return ::testing::ElementsAre(::testing::Field("rule", &Violation::rule, rule));
}

}  // namespace anymetal::metal_emulator::rules
