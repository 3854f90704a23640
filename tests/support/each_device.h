#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "anymetal/device.h"
#include "anymetal/error.h"
#include "support/backends.h"

namespace anymetal::testing {

/// Runs a test on each backend. An absent one is skipped, unless ANYMETAL_TEST_REQUIRE_GPU is on.
class EachDevice : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device_ = Device::open(GetParam());
    } catch (const DeviceError& error) {
      ASSERT_FALSE(gpu_is_required()) << error.what();
      GTEST_SKIP() << error.what();
    }
  }

  const Device& device() const { return device_.value(); }

  template <class T>
  std::vector<T> download(const Buffer& buffer) const {
    std::vector<T> host(buffer.size() / sizeof(T));
    device().stream().download(buffer, host);
    return host;
  }

 private:
  std::optional<Device> device_;
};

/// Matches a callable that throws `E` with all of `parts` in its message.
template <class E, class... Parts>
auto fails_with(const Parts&... parts) {
  return ::testing::ThrowsMessage<E>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

}  // namespace anymetal::testing

#define ANYMETAL_ON_EACH_DEVICE(Suite)                                                             \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::ValuesIn(::anymetal::testing::tested_backends()), \
                           [](const auto& instance) { return instance.param; })
