#include <set>

#include "conformance/suite.h"

namespace anymetal::testing {
namespace {

using ::testing::Each;

constexpr std::string_view source = R"(
#include <metal_stdlib>
using namespace metal;

kernel void number_groups(device atomic_uint* out, uint3 group [[threadgroup_position_in_grid]],
                          uint3 groups [[threadgroups_per_grid]]) {
  const uint index = (group.z * groups.y + group.y) * groups.x + group.x;
  atomic_fetch_add_explicit(out + index, 1000 + group.z * 100 + group.y * 10 + group.x, memory_order_relaxed);
}

kernel void sum_prefix(const device uint* x, const device uint& length, device uint& total) {
  total = 0;
  for (uint i = 0; i < length; ++i) total += x[i];
}

kernel void poke(constant ulong& address, constant uint& value) { *reinterpret_cast<device uint*>(address) = value; }
)";

class Dispatches : public Conformance {
 protected:
  Pipeline kernel(std::string_view name) const {
    static const Module module(source);
    return device().library(module).pipeline(name);
  }

  /// What `number_groups` leaves in 32 zeros.
  static Words numbered(std::uint32_t nx, std::uint32_t ny, std::uint32_t nz, std::uint32_t group_size) {
    Words words(32);
    for (std::uint32_t i = 0; i < nx * ny * nz; ++i) {
      words[i] = group_size * (1000 + i / (nx * ny) * 100 + i / nx % ny * 10 + i % nx);
    }
    return words;
  }
};
INSTANTIATE_TEST_SUITE_P(On, Dispatches, ::testing::ValuesIn(all_setups()), ::testing::PrintToStringParamName());

TEST_P(Dispatches, GridsByGroupsAndByThreadsReachTheKernel) {
  for (const Route route : all_routes) {
    const std::vector out{device().upload(Words(32)), device().upload(Words(32))};
    submit_by(route, out, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(kernel("number_groups"), {b[0]}, {.groups = {4, 3, 2}, .group_size = {2, 3}});
      encoder.dispatch(kernel("number_groups"), {b[1]}, {.threads = {5}, .group_size = {3}});
    });
    EXPECT_EQ(download(out[0]), numbered(4, 3, 2, 6)) << route;
    EXPECT_EQ(download(out[1].range(0, 12)), (Words{3 * 1000, 2 * 1001, 0})) << route;
  }
}

TEST_P(Dispatches, SeeTheResultsOfFillsUpdatesAndDispatches) {
  const Pipeline mix = test_kernel(device(), "mix_into");
  for (const Route route : all_routes) {
    const std::vector buffers{device().allocate(8), device().allocate(8)};
    submit_by(route, buffers, [&](const Encoder& encoder, const auto& b) {
      encoder.update(Words{1, 2}, b[0]);
      encoder.fill(b[1], 3U);
      order(encoder);
      encoder.dispatch(mix, {b[0], b[1], 100}, {.threads = {2}});
      order(encoder);
      encoder.dispatch(mix, {b[1], b[0], 1000}, {.threads = {2}});
    });
    EXPECT_EQ(download(buffers[0]), (Words{31 + (93 + 1 + 100) + 1000, 62 + (93 + 2 + 100) + 1000})) << route;
  }
}

TEST_P(Dispatches, AWriteWaitsForAnEarlierRead) {
  const std::uint32_t count = checks_kernels() ? 1 << 10 : 1 << 16;
  const Buffer x = device().allocate(std::size_t{4} * count);
  for (const Route route : all_routes) {
    const Buffer total = device().upload(Words{0});
    submit_by(route, {x, total}, [&](const Encoder& encoder, const auto& b) {
      for (int round = 0; round < 3; ++round) {
        encoder.fill(b[0], 1U);
        order(encoder);
        encoder.dispatch(test_kernel(device(), "sum"), {b[0], b[1]}, {.threads = {count}});
        order(encoder);
        encoder.dispatch(test_kernel(device(), "set"), {b[0], 0}, {.threads = {count}});
        order(encoder);
      }
    });
    EXPECT_EQ(download(total), Words{3 * count}) << route;
  }
}

TEST_P(Dispatches, BranchesThatShareAnArenaRangeGiveTheSerialResult) {
  const Pipeline mix = test_kernel(device(), "mix_into");
  for (const Route route : all_routes) {
    const Buffer out = device().upload(Words(128));
    submit_by(route, {device().allocate(384), out}, [&](const Encoder& encoder, const auto& b) {
      for (std::uint32_t branch = 0; branch < 2; ++branch) {
        const Buffer temporary = b[0].range(128 * branch, 256);
        order(encoder);
        encoder.dispatch(test_kernel(device(), "set"), {temporary, branch + 1}, {.threads = {64}});
        order(encoder);
        encoder.dispatch(mix, {temporary, b[1].range(256 * branch, 256), 0}, {.threads = {64}});
      }
    });
    EXPECT_THAT(download(out.range(0, 256)), Each(1)) << route;
    EXPECT_THAT(download(out.range(256, 256)), Each(2)) << route;
  }
}

TEST_P(Dispatches, AnEmptyGridTouchesNothingButStillWaitsAndSignals) {
  const Buffer out = device().upload(Words(32));
  const CommandBuffer commands(device());
  commands.dispatch(kernel("number_groups"), {out}, {.groups = {2, 0}, .group_size = {1}});
  commands.dispatch(kernel("number_groups"), {out}, {.indirect = device().upload(Words{2, 2, 0}), .group_size = {1}});
  const Event event;
  Queue(device()).submit(commands, {.wait = {event.at(1)}, .signal = {event.at(2)}});
  EXPECT_THROW(event.wait(2, moment), TimeoutError);
  event.signal(1);
  event.wait(2, patience);
  EXPECT_THAT(download(out), Each(0));
}

TEST_P(Dispatches, IndirectCountsComeFromAnyEarlierCommand) {
  const Buffer three_two_one = device().upload(Words{3, 2, 1});
  using Write = std::function<void(const Encoder&, const Buffer&)>;
  const std::vector<std::pair<Write, Words>> writers{
      {[](auto& e, auto& counts) { e.update(Words{1, 2, 4}, counts); }, numbered(1, 2, 4, 2)},
      {[](auto& e, auto& counts) { e.fill(counts, 2U); }, numbered(2, 2, 2, 2)},
      {[&](auto& e, auto& counts) { e.copy(three_two_one, counts); }, numbered(3, 2, 1, 2)},
      {[&](auto& e, auto& counts) { e.dispatch(test_kernel(device(), "set"), {counts, 3}, {.threads = {3}}); },
       numbered(3, 3, 3, 2)}};
  for (const Route route : all_routes) {
    for (const auto& [write, expected] : writers) {
      const Buffer out = device().upload(Words(32));
      submit_by(route, {device().upload(Words(6)), out}, [&](const Encoder& encoder, const auto& b) {
        write(encoder, b[0].range(4, 12));
        order(encoder);
        encoder.dispatch(kernel("number_groups"), {b[1]}, {.indirect = b[0].range(4, 20), .group_size = {2}});
        order(encoder);
        encoder.fill(b[0], 0);
      });
      EXPECT_EQ(download(out), expected) << route;
    }
  }
}

TEST_P(Dispatches, AKernelMayWriteItsOwnIndirectCounts) {
  // More groups than a GPU holds at once, of which the first three overwrite the counts.
  constexpr std::uint32_t groups = 9001;
  const Pipeline set = test_kernel(device(), "set");
  for (const Route route : all_routes) {
    Words words(groups, 1);
    words[0] = groups;
    const Buffer buffer = device().upload(words);
    submit_by(route, {buffer, buffer}, [&](const Encoder& encoder, const std::vector<Buffer>& b) {
      encoder.dispatch(set, {b[0], 0}, {.indirect = b[1], .group_size = {1}});
    });
    EXPECT_EQ(download(buffer), Words(groups, 0)) << route;
  }
}

TEST_P(Dispatches, BadIndirectRangesAreRefused) {
  const Buffer buffer = device().upload(Words(32));
  const auto with = [&](const Buffer& counts) {
    return [&, counts] {
      device().stream().dispatch(kernel("number_groups"), {buffer}, {.indirect = counts, .group_size = {1}});
    };
  };
  EXPECT_THAT(with(buffer.range(0, 11)), fails_with<ArgumentError>("'indirect'", "12 bytes"));
  EXPECT_THAT(with(buffer.range(2, 12)), fails_with<ArgumentError>("'indirect'", "multiple of 4"));
}

TEST_P(Dispatches, AReplayReadsLengthsAndCountsAsTheyAreThen) {
  const Buffer length = device().allocate(4);
  const Buffer counts = device().allocate(12);
  const Buffer total = device().allocate(4);
  const Buffer out = device().allocate(128);
  const CommandBuffer commands(device());
  commands.dispatch(kernel("sum_prefix"), {device().upload(Words(257, 3)), length, total}, {.threads = {1}});
  commands.fill(out, 0);
  order(commands);
  commands.dispatch(kernel("number_groups"), {out}, {.indirect = counts, .group_size = {1}});
  for (const std::uint32_t n : {255, 256, 257}) {
    device().stream().upload(Words{n}, length);
    device().stream().upload(Words{n % 8, 2, 1}, counts);
    device().stream().submit(commands);
    EXPECT_EQ(download(total), Words{3 * n});
    EXPECT_EQ(download(out), numbered(n % 8, 2, 1, 1));
  }
}

TEST_P(Dispatches, UsesOrderWhatAKernelReachesByAddress) {
  for (const Route route : all_routes) {
    const Buffer hidden = device().upload(Words{0, 0});
    const std::uint64_t address = hidden.kernel_address();
    submit_by(route, {hidden}, [&](const Encoder& encoder, const auto& b) {
      encoder.fill(b[0], 1U);
      order(encoder);
      encoder.dispatch(kernel("poke"), {address, 2}, {.threads = {1}, .uses = {{b[0].range(0, 4)}}});
      order(encoder);
      encoder.copy(b[0].range(0, 4), b[0].range(4, 4));
    });
    EXPECT_EQ(download(hidden), (Words{2, 2})) << route;
  }
}

ANYMETAL_CONFORMANCE_SUITE(Counting);

TEST_P(Counting, EachCommandCountsOnceHoweverItIsCarriedOut) {
  const Buffer buffer = device().allocate(32);
  for (const Route route : all_routes) {
    SCOPED_TRACE(route);
    device().reset_counters();
    submit_by(route, {buffer}, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(test_kernel(device(), "set"), {b[0], 0}, {.threads = {8}});
      order(encoder);
      encoder.update(Bytes{1, 2, 3}, b[0].range(1, 3));
      encoder.fill(b[0].range(9, 1), std::uint8_t{4});
      order(encoder);
      encoder.copy(b[0].range(0, 5), b[0].range(16, 5));
    });
    EXPECT_EQ(download(buffer.range(0, 20)), (Words{0x03020100, 0, 0x400, 0, 0x03020100}));
    using ::testing::Pair;
    EXPECT_THAT(device().counters(),
                ::testing::IsSupersetOf({Pair("dispatches", 1), Pair("syncs", 1), Pair("host_to_device_copies", 1),
                                         Pair("host_to_device_bytes", 3), Pair("device_to_device_copies", 1),
                                         Pair("device_to_device_bytes", 5), Pair("device_to_host_copies", 1),
                                         Pair("device_to_host_bytes", 20)}));
    EXPECT_GE(counter("submissions"), 1);
  }
}

TEST_P(Counting, ReplaysCountAndResettingLeavesPendingWorkIntact) {
  const Buffer total = device().upload(Words{0});
  const CommandBuffer commands(device());
  commands.dispatch(test_kernel(device(), "sum"), {device().upload(Words{1, 2}), total}, {.threads = {2}});
  EXPECT_EQ(counter("dispatches"), 0);
  for (int i = 0; i < 3; ++i) device().stream().submit(commands);
  EXPECT_EQ(counter("dispatches"), 3);
  device().reset_counters();
  const std::set<std::string> levels{"active_bytes", "cached_bytes", "peak_bytes", "staging_bytes"};
  for (const auto& [name, count] : device().counters()) {
    // The pending work goes on taking time.
    EXPECT_TRUE(count == 0 || levels.contains(name) || name == "gpu_nanoseconds") << name;
  }
  EXPECT_EQ(download(total), Words{9});
  device().synchronize();
  device().reset_counters();
  for (const auto& [name, count] : device().counters()) EXPECT_TRUE(count == 0 || levels.contains(name)) << name;
}

}  // namespace
}  // namespace anymetal::testing
