#include <numeric>

#include "runtime/kernels.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

using Bytes = std::vector<std::uint8_t>;

class Memory : public EachDevice {};
ANYMETAL_ON_EACH_DEVICE(Memory);

TEST_P(Memory, TransfersOfManyChunksArriveWhole) {
  Words host((13 << 20) / 4 + 3);
  std::iota(host.begin(), host.end(), 0U);
  const Buffer buffer = device().allocate(4 * host.size());
  device().stream().fill(buffer,
                         std::uint8_t{0xff});  // A pending write sends the upload through staging on every backend.
  device().stream().upload(host, buffer);
  EXPECT_TRUE(download<std::uint32_t>(buffer) == host);
}

TEST_P(Memory, FillsAndCopiesAreExactAtAnyOffset) {
  Bytes pattern(48);
  std::iota(pattern.begin(), pattern.end(), 1);
  for (const bool recorded : {false, true}) {
    for (std::size_t offset = 0; offset <= 8; ++offset) {
      for (std::size_t size = 0; size <= 9; ++size) {
        const Buffer buffer = device().upload(pattern);
        const CommandBuffer commands(device());
        const Encoder encoder = recorded ? Encoder(commands) : Encoder(device().stream());
        encoder.copy(buffer.range(offset, size), buffer.range(30 - offset, size));
        encoder.fill(buffer.range(offset, size), std::uint8_t{0xab});
        device().stream().submit(commands);

        Bytes expected = pattern;
        std::copy_n(&pattern[offset], size, &expected[30 - offset]);
        std::fill_n(&expected[offset], size, 0xab);
        ASSERT_EQ(download<std::uint8_t>(buffer), expected) << offset << "+" << size;
      }
    }
  }
}

TEST_P(Memory, BadRangesAreRefused) {
  const Buffer buffer = device().allocate(16);
  const Stream stream = device().stream();
  EXPECT_THAT([&] { buffer.range(8, 9); }, fails_with<ArgumentError>("9 bytes from offset 8", "16"));
  EXPECT_THAT([&] { buffer.range(8, SIZE_MAX); }, fails_with<ArgumentError>("do not fit"));
  EXPECT_THAT([&] { stream.copy(buffer.range(0, 8), buffer.range(7, 8)); }, fails_with<ArgumentError>("overlaps"));
  EXPECT_THAT([&] { stream.copy(buffer.range(0, 4), buffer.range(8, 8)); }, fails_with<ArgumentError>("equal sizes"));
  EXPECT_THAT([&] { stream.upload(Words(5), buffer); }, fails_with<ArgumentError>("20 bytes", "16"));
  const Buffer foreign = Device::open("cpu", {.threads = 1, .memory_limit = 4096}).allocate(16);
  EXPECT_THAT([&] { stream.copy(foreign, buffer); }, fails_with<ArgumentError>("'source' belongs to device cpu"));
}

TEST_P(Memory, ABufferDroppedInFlightKeepsItsContents) {
  const Stream stream(device());
  const Buffer result = device().allocate(8);
  stream.dispatch(test_kernel(device(), "slow_copy"), {device().upload(Words{7, 7}), result, slow_rounds},
                  {.threads = {1}});
  stream.flush();
  device().trim();
  std::vector<Buffer> others;
  others.reserve(8);
  for (int i = 0; i < 8; ++i) others.push_back(device().upload(Words{1, 1}));
  EXPECT_EQ(download<std::uint32_t>(result)[0], 7);
}

TEST_P(Memory, FreedMemoryIsReusedAndTrimmed) {
  const auto fill_a_new_buffer = [&] { device().stream().fill(device().allocate(1 << 20), std::uint8_t{1}); };
  fill_a_new_buffer();
  const auto before = device().counters();
  for (int i = 0; i < 100; ++i) fill_a_new_buffer();
  EXPECT_EQ(device().counters().at("driver_allocations"), before.at("driver_allocations"));
  EXPECT_EQ(device().counters().at("active_bytes"), before.at("active_bytes"));
  EXPECT_GE(device().counters().at("cached_bytes"), 1U << 20);
  device().synchronize();
  device().trim();
  EXPECT_EQ(device().counters().at("cached_bytes"), 0);
}

TEST_P(Memory, RunningOutFirstFreesTheCacheAndThenSaysWhy) {
  const Device limited = Device::open(GetParam(), {.memory_limit = 1 << 20});
  limited.stream().fill(limited.allocate(300 << 10), 0);
  const Buffer most = limited.allocate(900 << 10);
  EXPECT_THAT([&] { limited.allocate(200 << 10); }, fails_with<OutOfMemoryError>("204800", "921600", "memory_limit"));
  EXPECT_THAT([&] { device().allocate(std::size_t{1} << 50); }, fails_with<OutOfMemoryError>("cannot allocate"));
  EXPECT_THAT([&] { device().allocate(SIZE_MAX); }, fails_with<OutOfMemoryError>("cannot allocate"));
  EXPECT_EQ(download<std::uint32_t>(device().upload(Words{5})), Words{5});
}

TEST_P(Memory, AFrozenBufferCanOnlyBeRead) {
  const Pipeline mix = test_kernel(device(), "mix_into");
  const Stream stream = device().stream();
  const Buffer frozen = device().allocate(4);
  const Buffer target = device().upload(Words{0});
  const CommandBuffer recorded_earlier(device());
  recorded_earlier.fill(frozen, 0);
  stream.fill(frozen, std::uint8_t{1});
  frozen.freeze();

  EXPECT_TRUE(frozen.range(0, 2).frozen());
  const auto is_refused = fails_with<ArgumentError>("frozen");
  EXPECT_THAT([&] { stream.fill(frozen, 0); }, is_refused);
  EXPECT_THAT([&] { stream.upload(Words{0}, frozen); }, is_refused);
  EXPECT_THAT([&] { stream.dispatch(mix, {target, frozen, 0}, {.threads = {1}}); }, is_refused);
  EXPECT_THAT([&] { stream.submit(recorded_earlier); }, is_refused);
  stream.dispatch(mix, {frozen, target, 0}, {.threads = {1}});
  EXPECT_EQ(download<std::uint32_t>(target), Words{0x01010101});
}

TEST_P(Memory, TheNextOwnerOfFrozenMemoryWaitsForItsReaders) {
  const Stream stream = device().stream();
  const Buffer result = device().upload(Words{0});
  stream.synchronize();
  device().trim();
  {
    const Buffer frozen = device().upload(Words{7});
    frozen.freeze();
    stream.dispatch(test_kernel(device(), "mix_into"), {frozen, result, 0}, {.threads = {1}});
  }
  stream.fill(device().allocate(4), 0);
  EXPECT_EQ(download<std::uint32_t>(result), Words{7});
}

TEST_P(Memory, OffsetsPastFourGiBReachTheirBytes) {
  constexpr std::size_t far = (std::size_t{1} << 32) + 256;
  if (device().info().memory_bytes < 2 * far) GTEST_SKIP() << "the device has less than 8 GiB";
  {
    const Buffer huge = device().allocate(far + 4);
    device().stream().upload(Words{1}, huge.range(256, 4));
    device().stream().upload(Words{2}, huge.range(far, 4));
    const Buffer result = device().upload(Words{0, 0});
    const Pipeline mix = test_kernel(device(), "mix_into");
    const CommandBuffer commands(device());
    commands.dispatch(mix, {huge.range(far, 4), result.range(4, 4), 0}, {.threads = {1}});
    device().stream().dispatch(mix, {huge.range(far, 4), result.range(0, 4), 0}, {.threads = {1}});
    device().stream().submit(commands);
    EXPECT_EQ(download<std::uint32_t>(result), (Words{2, 2}));
  }
  device().trim();
}

}  // namespace
}  // namespace anymetal::testing
