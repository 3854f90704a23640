#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "anymetal/anymetal.h"
#include "runtime/kernels.h"
#include "support/each_device.h"

namespace anymetal::testing {

/// One combination of a device's modes.
struct Modes {
  Storage storage;
  Hazards hazards;
  DispatchMode dispatch;
  References references;
  bool check;
  bool shuffles;
  /// The backend takes only the copies and fills that macOS does, so that the rest needs the built-in kernels.
  bool aligned_transfers;
};

/// Any two modes take all pairs of their values somewhere in these.
const std::vector<Modes>& pairwise_modes();

struct Setup {
  std::string backend;
  Modes modes;
};
std::ostream& operator<<(std::ostream& out, const Setup& setup);
std::vector<Setup> all_setups();

/// How commands get to the device.
enum class Route : std::uint8_t { Stream, OneShot, Reusable, Slots, Queue, QueueSlots };
inline constexpr std::array all_routes{Route::Stream, Route::OneShot, Route::Reusable,
                                       Route::Slots,  Route::Queue,   Route::QueueSlots};
std::ostream& operator<<(std::ostream& out, Route route);

using Bytes = std::vector<std::uint8_t>;

/// For waits that must succeed, so that a fault fails the test and does not hang it.
inline constexpr std::chrono::seconds patience{60};
/// For waits that must not.
inline constexpr std::chrono::milliseconds moment{5};

/// Runs a test on each backend, under each of the pairwise modes. An absent backend is skipped, unless
/// ANYMETAL_TEST_REQUIRE_GPU is on. Each test must leave no work, no unreported failure and no active memory behind.
class Conformance : public ::testing::TestWithParam<Setup> {
 protected:
  void SetUp() override;
  void TearDown() override;

  const Device& device() const { return device_.value(); }
  const Modes& modes() const { return GetParam().modes; }
  bool is_cpu() const { return GetParam().backend == "cpu"; }
  bool is_metal() const { return GetParam().backend == "metal"; }
  /// Then they run slowly, and one at a time.
  bool checks_kernels() const { return is_cpu() && modes().check; }
  bool is_emulated() const { return device().info().description.starts_with("Metal emulator"); }
  /// Otherwise Shared storage takes its place, as on iOS.
  bool has_managed() const;

  /// What a request for `storage` gives.
  Storage actual(Storage storage) const {
    return storage == Storage::Managed && !has_managed() ? Storage::Shared : storage;
  }

  /// A new device with the same modes, and `extra`'s other options. It may override `check`.
  Device open_another(DeviceOptions extra) const;

  template <class Call>
  void expect_use_after_free(const Call& call) const {
    if (modes().check) {
      EXPECT_THAT(call, ::testing::ThrowsMessage<CheckError>(::testing::HasSubstr("after a queued free")));
    } else {
      EXPECT_THAT(call, ::testing::ThrowsMessage<ArgumentError>(::testing::HasSubstr("after a queued free")));
    }
  }

  template <class T = std::uint32_t>
  std::vector<T> download(const Buffer& buffer) const {
    std::vector<T> host(buffer.size() / sizeof(T));
    buffer.device().stream().download(buffer, host);
    return host;
  }

  std::uint64_t counter(const std::string& name) const { return device().counters().at(name); }

  /// Adds the barrier that dependent commands need under manual hazards, and nothing under the others.
  void order(const Encoder& encoder) const;

  /// Submits what `encode` encodes, without waiting. It gets `buffers`, or slots that stand for them.
  using Encode = std::function<void(const Encoder&, const std::vector<Buffer>&)>;
  void submit_by(Route route, const std::vector<Buffer>& buffers, const Encode& encode) const;

 private:
  std::optional<Device> device_;
};

/// Encodes a command that should write `target`, and fails with a DeviceError that says "planted" after its
/// submission. It suits streams and one-shot command buffers.
void encode_failure(const Encoder& encoder, const Buffer& target);

}  // namespace anymetal::testing

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define ANYMETAL_CONFORMANCE_SUITE(Suite) \
  class Suite : public Conformance {};    \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::ValuesIn(all_setups()), ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)
