#pragma once

#include "metal/emulator/control.h"
#include "runtime/kernels.h"
#include "support/each_device.h"

namespace anymetal::testing {

namespace emulator = metal_emulator;

/// Restores the emulator's settings, and opens devices that no other test has used.
class Emulated : public ::testing::Test {
 protected:
  ~Emulated() override { emulator::set_settings(original_); }

  template <class Change>
  static void change_settings(const Change& change) {
    emulator::Settings settings = emulator::settings();
    change(settings);
    emulator::set_settings(settings);
  }

  static Device open(DeviceOptions options = {}, std::string_view name = "metal") {
    static std::size_t opened = 0;
    options.spare_memory = ++opened << 20;  // Other options give another device.
    return Device::open(name, options);
  }

  /// Since the test began.
  std::uint64_t calls(const std::string& selector) {
    return emulator::call_counts()[selector] - calls_before_[selector];
  }

  static Words download(const Buffer& buffer) {
    Words host(buffer.size() / 4);
    buffer.device().stream().download(buffer, host);
    return host;
  }

  /// target = target * 31 + source + salt
  static void mix(const Encoder& encoder, const Buffer& source, const Buffer& target, std::uint32_t salt = 0) {
    encoder.dispatch(test_kernel(encoder.device(), "mix_into"), {source, target, salt}, {.threads = {1}});
  }

 private:
  emulator::Settings original_ = emulator::settings();
  std::map<std::string, std::uint64_t> calls_before_ = emulator::call_counts();
};

}  // namespace anymetal::testing
