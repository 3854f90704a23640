#include <latch>
#include <thread>

#include "conformance/byte_patterns.h"
#include "conformance/forwarding_backend.h"
#include "support/joining_thread.h"

namespace anymetal::testing {
namespace {

constexpr std::size_t kib = 1 << 10;
constexpr std::size_t mib = 1 << 20;
constexpr std::size_t staging_bound = 64 * mib;

/// More than the staging pool can serve at once.
constexpr std::size_t transfer_threads = 10;

template <class Body>
void on_threads_at_once(const Body& body) {
  std::latch start(transfer_threads);
  std::vector<JoiningThread> threads;
  threads.reserve(transfer_threads);
  for (std::size_t id = 0; id < transfer_threads; ++id) {
    threads.emplace_back([&, id] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(body(id));
    });
  }
}

TEST(Staging, TransfersWaitWhileOthersAreStillAllocatingThePool) {
  struct SlowToPin final : ForwardingBackend {
    using ForwardingBackend::ForwardingBackend;
    std::unique_ptr<backend::Memory> allocate(std::size_t size, Storage storage, bool cached) override {
      if (storage == Storage::Shared) std::this_thread::sleep_for(std::chrono::milliseconds(200));
      return ForwardingBackend::allocate(size, storage, cached);
    }
  };
  const Device device = open_wrapped("cpu", {.storage = Storage::Managed, .check = true},
                                     [](auto real) { return std::make_unique<SlowToPin>(std::move(real)); });
  const Buffer buffer = device.allocate(5 * mib);
  device.stream().fill(buffer, std::uint8_t{7});
  on_threads_at_once([&](std::size_t /*id*/) {
    Bytes seen(buffer.size());
    device.stream().download(buffer, seen);
    EXPECT_EQ(seen.back(), 7);
  });
  device.trim();
}

ANYMETAL_CONFORMANCE_SUITE(Allocator);

TEST_P(Allocator, StatisticsFollowAllocationsAndTrimming) {
  device().trim();
  std::optional<Buffer> large = device().allocate(64 * kib);
  const Buffer small = device().allocate(16 * kib);
  EXPECT_EQ(counter("active_bytes"), 80 * kib);
  EXPECT_EQ(counter("driver_allocations"), 2);
  large.reset();
  EXPECT_EQ(counter("active_bytes"), 16 * kib);
  EXPECT_EQ(counter("cached_bytes"), 64 * kib);
  EXPECT_EQ(counter("peak_bytes"), 80 * kib);
  device().reset_counters();
  EXPECT_EQ(counter("peak_bytes"), 16 * kib);
  EXPECT_EQ(counter("cached_bytes"), 64 * kib);
  device().trim();
  EXPECT_EQ(counter("cached_bytes"), 0);
  EXPECT_EQ(counter("active_bytes"), 16 * kib);
}

TEST_P(Allocator, MemoryIsReusedOnlyForItsOwnStorageAndASimilarSize) {
  device().trim();
  const std::uintptr_t address = device().allocate(64 * kib, Storage::Managed).export_native().value;
  const std::array others{device().allocate(64 * kib, Storage::Private), device().allocate(64 * kib, Storage::Shared),
                          device().allocate(kib, Storage::Managed), device().allocate(65 * kib, Storage::Managed)};
  EXPECT_EQ(counter("pool_hits"), 0);
  EXPECT_EQ(device().allocate(63 * kib, Storage::Managed).export_native().value, address);
  EXPECT_EQ(counter("pool_hits"), 1);
}

TEST_P(Allocator, TemporariesOfOneStreamShareMemoryAndKeepTheirValues) {
  const Stream stream = device().stream();
  const Buffer results = device().allocate(400);
  Words expected;
  for (std::uint32_t i = 0; i < 100; ++i) {
    const Buffer temporary = device().allocate(4 * kib);
    stream.fill(temporary, i);
    order(stream);
    stream.copy(temporary.range(0, 4), results.range(4 * i, 4));
    expected.push_back(i);
  }
  EXPECT_EQ(download(results), expected);
  if (modes().references == References::Unretained) {
    EXPECT_LE(counter("driver_allocations"), 2);
  }
}

TEST_P(Allocator, TheNextOwnerOfMemoryWaitsForItsReaders) {
  for (const bool freezes : {false, true}) {
    for (const Stream& stream : {device().stream(), Stream(device())}) {
      const Buffer result = device().allocate(8);
      device().synchronize(patience);
      device().trim();
      if (const Buffer dropped = device().upload(Words{7, 7}); true) {
        if (freezes) dropped.freeze();
        stream.dispatch(test_kernel(device(), "slow_copy"), {dropped, result, slow_rounds / 4}, {.threads = {1}});
      }
      device().trim();
      device().stream().fill(device().allocate(8), 0);
      const std::array others{device().upload(Words{1, 1}), device().upload(Words{1, 1})};
      EXPECT_EQ(download(result)[0], 7);
    }
  }
}

TEST_P(Allocator, RunningOutFirstFreesTheCacheAndThenSaysWhy) {
  const Device limited = open_another({.memory_limit = mib});
  limited.stream().fill(limited.allocate(300 * kib), 0);
  std::optional<Buffer> most = limited.allocate(900 * kib);
  EXPECT_EQ(limited.counters().at("cached_bytes"), 0);
  EXPECT_THAT([&] { limited.allocate(200 * kib, {.label = "extra"}); },
              fails_with<OutOfMemoryError>("204800", "'extra'", "921600", "memory_limit"));
  most.reset();
  const Buffer all = limited.allocate(mib);
  limited.stream().fill(all, 5U);
  EXPECT_EQ(download(all.range(mib - 4, 4)), Words{5});
}

TEST_P(Allocator, AnImpossibleSizeLeavesTheDeviceUsable) {
  for (const std::size_t size : {std::size_t{1} << 50, SIZE_MAX - 100, SIZE_MAX}) {
    EXPECT_THAT([&] { device().allocate(size, Storage::Private); }, fails_with<OutOfMemoryError>("cannot allocate"));
  }
  EXPECT_EQ(download(device().upload(Words{5})), Words{5});
}

TEST_P(Allocator, EverNewSizesAndRecordingsKeepTheCacheBounded) {
  constexpr std::size_t spare = 256 * kib;
  constexpr std::size_t step = 2 * kib;
  constexpr std::uint32_t lengths = 100;
  const Device bounded = open_another({.spare_memory = spare});
  for (std::uint32_t length = 1; length <= lengths; ++length) {
    {
      const Buffer buffer = bounded.allocate(length * step);
      const CommandBuffer commands(bounded);
      commands.update(Words{length}, buffer.range(0, 4));
      bounded.stream().submit(commands);
      ASSERT_EQ(download(buffer.range(0, 4)), Words{length});
    }
    bounded.synchronize(patience);
    // The cache is cut before an allocation, so what was allocated last comes on top.
    ASSERT_LE(bounded.counters().at("cached_bytes"), spare + (lengths + 1) * step);
  }
  bounded.trim();
  for (const char* name : {"active_bytes", "cached_bytes", "staging_bytes"}) {
    EXPECT_EQ(bounded.counters().at(name), 0) << name;
  }
}

TEST_P(Allocator, LargeTransfersFromManyThreadsStayWithinTheStagingBound) {
  constexpr std::size_t size = 8 * mib + 13;  // Three chunks, so that a staging buffer is used again.
  const Bytes data = numbered_bytes(size + transfer_threads);
  on_threads_at_once([&](std::size_t id) {
    const Buffer buffer = device().allocate(size);
    device().stream().fill(buffer.range(0, 16), 0);  // A pending write sends the upload through staging everywhere.
    device().stream().upload(std::span(data).subspan(id, size), buffer);
    EXPECT_LE(counter("staging_bytes"), staging_bound);
    const auto seen = std::make_unique_for_overwrite<std::uint8_t[]>(size);
    device().stream().download(buffer, std::span(seen.get(), size));
    EXPECT_LE(counter("staging_bytes"), staging_bound);
    EXPECT_EQ(std::memcmp(seen.get(), &data[id], size), 0);
  });
  EXPECT_GT(counter("staging_bytes"), 0);
  device().synchronize(patience);
  device().trim();
  EXPECT_EQ(counter("staging_bytes"), 0);
}

}  // namespace
}  // namespace anymetal::testing
