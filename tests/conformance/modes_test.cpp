#include <set>

#include "conformance/forwarding_backend.h"
#include "conformance/suite.h"

namespace anymetal::testing {
namespace {

using ::testing::Each;

TEST(PairwiseModes, CoverEveryPairOfValues) {
  constexpr std::array<std::size_t, 7> value_counts{3, 3, 2, 2, 2, 2, 2};
  for (std::size_t first = 0; first < value_counts.size(); ++first) {
    for (std::size_t second = 0; second < first; ++second) {
      std::set<std::pair<int, int>> pairs;
      for (const auto& [a, b, c, d, e, f, g] : pairwise_modes()) {
        const std::array<int, 7> values{
            static_cast<int>(a), static_cast<int>(b), static_cast<int>(c), static_cast<int>(d), e, f, g};
        pairs.emplace(values[first], values[second]);
      }
      EXPECT_EQ(pairs.size(), value_counts[first] * value_counts[second]) << first << " and " << second;
    }
  }
}

TEST(DebugBuilds, MarkDiscardedBytesWithoutChecking) {
  const Buffer buffer = Device::open("cpu", {.check = false}).allocate(16, Storage::Shared);
  buffer.device().stream().fill(buffer, 0);
  const Mapping mapping = buffer.map(MapAccess::Discard);
#ifdef ANYMETAL_DEBUG
  EXPECT_EQ(std::ranges::count(mapping.bytes(), std::byte{0xCD}), 16);
#else
  EXPECT_EQ(std::ranges::count(mapping.bytes(), std::byte{0}), 16);
#endif
}

TEST(StorageFallback, ManagedBecomesSharedWhereThereIsNone) {
  struct WithoutManaged final : ForwardingBackend {
    using ForwardingBackend::ForwardingBackend;
    backend::MemoryTraits memory_traits() const override { return {.has_managed = false}; }
  };
  const Device device = open_wrapped("cpu", {.storage = Storage::Managed},
                                     [](auto real) { return std::make_unique<WithoutManaged>(std::move(real)); });
  EXPECT_EQ(device.options().storage, Storage::Shared);
  EXPECT_EQ(device.allocate(4).storage(), Storage::Shared);
  EXPECT_TRUE(device.allocate(4, {.storage = Storage::Managed, .coherent = false}).properties().coherent);
  EXPECT_THAT([&] { device.allocate(4, {.device_local = true, .host_visible = true}); },
              fails_with<ArgumentError>("no storage"));
}

ANYMETAL_CONFORMANCE_SUITE(Effects);

TEST_P(Effects, BarriersFollowFromTheDispatchAndHazardModes) {
  const Device lenient = open_another({.suppress = std::vector<std::string>{"missing-barrier"}});
  const Buffer arena = lenient.allocate(64);
  const Buffer other = lenient.allocate(16);
  const auto barriers_of = [&](const Buffer& first, const Buffer& second, bool explicit_barrier = false) {
    const CommandBuffer commands(lenient);
    commands.fill(first, 1U);
    if (explicit_barrier) commands.barrier();
    commands.fill(second, 1U);
    lenient.reset_counters();
    lenient.stream().submit(commands);
    lenient.synchronize(patience);
    return lenient.counters().at("barriers");
  };
  const bool serial = modes().dispatch == DispatchMode::Serial;
  EXPECT_EQ(barriers_of(arena, other), serial);
  EXPECT_EQ(barriers_of(arena.range(0, 32), arena.range(32, 32)), serial || modes().hazards == Hazards::Buffers);
  EXPECT_EQ(barriers_of(arena.range(0, 36), arena.range(32, 32)), serial || modes().hazards != Hazards::Manual);
  EXPECT_EQ(barriers_of(arena, other, true), 1);
}

TEST_P(Effects, OnlyRetainedSubmissionsHoldTheirBuffers) {
  const Stream stream(device());
  const Buffer result = device().allocate(8);
  const std::uint64_t before = counter("active_bytes");
  stream.copy(device().upload(Words{4, 5}), result);
  EXPECT_EQ(counter("active_bytes") > before, modes().references == References::Retained);
  stream.synchronize(patience);
  device().synchronize(patience);
  EXPECT_EQ(counter("active_bytes"), before);
  EXPECT_EQ(download(result), (Words{4, 5}));
}

TEST_P(Effects, OpsAndProgramsNeedNoBarriersInAnyMode) {
  const std::vector<float> ones(1000, 1.0F);
  const Tensor x = Tensor::from_bytes(device(), std::as_bytes(std::span(ones)), {1000}, DType::Float32);
  const auto twenty_times = [&] {
    Tensor sum = Tensor::zeros(device(), {1000}, DType::Float32);
    for (int i = 0; i < 20; ++i) sum = add(sum, x);
    return std::vector{sum};
  };
  EXPECT_THAT(download<float>(twenty_times()[0].buffer()), Each(20.0F));
  const CompiledFunction compiled = compile([&](const auto& /*inputs*/) { return twenty_times(); }, {.fuse = false});
  EXPECT_THAT(download<float>(compiled()[0].buffer()), Each(20.0F));
}

}  // namespace
}  // namespace anymetal::testing
