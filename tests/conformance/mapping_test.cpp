#include <thread>

#include "conformance/byte_patterns.h"
#include "support/joining_thread.h"

namespace anymetal::testing {
namespace {

using ::testing::Each;

class Mappings : public Conformance {
 protected:
  Buffer holding(const Words& words, BufferOptions options = {}) const {
    options.host_visible = true;
    Buffer buffer = device().allocate(4 * words.size(), options);
    device().stream().upload(words, buffer);
    return buffer;
  }
  Buffer incoherent(const Words& words) const {
    return holding(words, {.storage = Storage::Managed, .coherent = false});
  }
  /// On a device that lets a test leave out flushes, and see what that does.
  Buffer left_stale(const Words& words) const {
    const Device lenient = open_another({.suppress = std::vector<std::string>{"missing-flush", "missing-invalidate"}});
    Buffer buffer = lenient.allocate(4 * words.size(), {.storage = Storage::Managed, .coherent = false});
    lenient.stream().upload(words, buffer);
    return buffer;
  }
  bool managed_has_two_copies() const { return is_cpu() ? modes().check : has_managed(); }
  void set(const Buffer& buffer, std::uint32_t value) const {
    const Device owner = buffer.device();
    order(owner.stream());
    owner.stream().dispatch(test_kernel(owner, "set"), {buffer, value}, {.threads = {buffer.size() / 4}});
  }
  static Words read(const Buffer& buffer, const MapOptions& options = {.timeout = patience}) {
    return words_of(buffer.map(MapAccess::Read, options));
  }
};
INSTANTIATE_TEST_SUITE_P(On, Mappings, ::testing::ValuesIn(all_setups()), ::testing::PrintToStringParamName());

TEST_P(Mappings, TheHostAndKernelsSeeEachOthersWrites) {
  const Buffer buffer = holding({0, 0, 0});
  for (const Route route : all_routes) {
    if (const Mapping mapping = buffer.map(MapAccess::Discard); true) std::ranges::fill(mapping.as<std::uint32_t>(), 1);
    submit_by(route, {buffer}, [&](const Encoder& encoder, const auto& b) {
      encoder.dispatch(test_kernel(device(), "mix_into"), {b[0].range(0, 4), b[0].range(4, 4), 2}, {.threads = {1}});
    });
    EXPECT_EQ(read(buffer), (Words{1, 34, 1})) << route;
  }
}

TEST_P(Mappings, BytesThatTheHostLeavesAloneKeepTheirValues) {
  const Buffer buffer = holding(Words(4));
  for (const auto& [access, old] : {std::pair(MapAccess::Write, 7U), std::pair(MapAccess::ReadWrite, 8U)}) {
    set(buffer, old);
    if (const Mapping mapping = buffer.range(4, 8).map(access); true) mapping.as<std::uint32_t>()[1] = 1;
    EXPECT_EQ(download(buffer), (Words{old, old, 1, old}));
  }
}

TEST_P(Mappings, DiscardingTouchesOnlyItsRangeAndMarksItWhenChecking) {
  const Buffer buffer = holding(Words(3));
  set(buffer, 0x01010101);
  Mapping mapping = buffer.range(3, 6).map(MapAccess::Discard);
  if (modes().check) {
    EXPECT_THAT(mapping.bytes(), Each(std::byte{0xCD}));
  }
  std::ranges::fill(mapping.writable_bytes(), std::byte{2});
  mapping.unmap();
  EXPECT_EQ(download<std::uint8_t>(buffer), (Bytes{1, 1, 1, 2, 2, 2, 2, 2, 2, 1, 1, 1}));
}

TEST_P(Mappings, AWritingOneWaitsForEarlierReaders) {
  for (const MapAccess access : {MapAccess::Write, MapAccess::Discard}) {
    const Buffer source = holding({7, 7});
    const Buffer target = device().allocate(8);
    device().stream().dispatch(test_kernel(device(), "slow_copy"), {source, target, slow_rounds}, {.threads = {1}});
    if (const Mapping mapping = source.map(access); true) std::ranges::fill(mapping.as<std::uint32_t>(), 1);
    EXPECT_EQ(download(target)[0], 7);
  }
}

TEST_P(Mappings, ReadingWaitsForHeldWritersOfItsRangeAndNoOthers) {
  const Buffer buffer = holding({1, 2, 3});
  const Event gate;
  Queue(device()).fill(buffer.range(4, 4), 9U, {.wait = {gate.at(1)}});
  EXPECT_EQ(read(buffer.range(0, 4)), Words{1});
  EXPECT_EQ(read(buffer.range(8, 4)), Words{3});
  EXPECT_THROW(buffer.range(7, 2).map(MapAccess::Read, {.timeout = moment}).unmap(), TimeoutError);
  EXPECT_EQ(read(buffer, {.wait_for_held = false}), (Words{1, 2, 3}));
  const JoiningThread opener([&] {
    std::this_thread::sleep_for(moment);
    gate.signal(1);
  });
  EXPECT_EQ(read(buffer), (Words{1, 9, 3}));
}

TEST_P(Mappings, OnlyPendingWorkThatConflictsIsSubmittedAndAwaited) {
  const Buffer buffer = holding({1, 2, 3}, {.storage = Storage::Shared});
  device().synchronize(patience);
  device().stream().copy(buffer.range(0, 4), buffer.range(4, 4));
  device().reset_counters();
  EXPECT_EQ(read(buffer.range(0, 4)), Words{1});
  buffer.range(8, 4).map(MapAccess::Write).unmap();
  EXPECT_EQ(counter("submissions"), 0);
  EXPECT_EQ(read(buffer), (Words{1, 1, 3}));
  EXPECT_EQ(counter("submissions"), 1);
}

TEST_P(Mappings, AScopedOneRefusesWhatConflictsWithIt) {
  const Buffer other = device().upload(Words{0});
  const auto is_refused = fails_with<ArgumentError>("scoped mapping", "'open'");
  for (const Route route : all_routes) {
    SCOPED_TRACE(route);
    // A queue finds out only when the submission stops being held, so it reports at the next wait.
    const auto copy = [&](const Buffer& source, const Buffer& target) {
      submit_by(route, {source, target}, [](const Encoder& encoder, const auto& b) { encoder.copy(b[0], b[1]); });
      device().synchronize(patience);
    };
    const Buffer buffer = holding({1, 2, 3, 4}, {.label = "open"});
    const Mapping reading = buffer.range(0, 4).map(MapAccess::Read);
    const Mapping writing = buffer.range(8, 4).map(MapAccess::ReadWrite);
    copy(buffer.range(0, 4), buffer.range(4, 4));
    EXPECT_EQ(read(buffer.range(0, 8)), (Words{1, 1}));
    EXPECT_THAT([&] { read(buffer); }, is_refused);
    EXPECT_THAT([&] { download(buffer); }, is_refused);
    EXPECT_THAT([&] { buffer.range(3, 1).map(MapAccess::Write).unmap(); }, is_refused);
    EXPECT_THAT([&] { device().stream().upload(Words{0}, buffer.range(0, 4)); }, is_refused);
    EXPECT_THAT([&] { copy(buffer.range(11, 4), other); }, is_refused);
    EXPECT_THAT([&] { copy(other, buffer.range(3, 4)); }, is_refused);
    EXPECT_EQ(words_of(reading), Words{1});
  }
}

TEST_P(Mappings, APersistentOneStaysOpenAcrossCommands) {
  for (const Buffer& buffer : {holding(Words(2), {.storage = Storage::Shared}), incoherent(Words(2))}) {
    const Mapping mapping = buffer.map(MapAccess::ReadWrite, {.persistent = true, .timeout = patience});
    const std::span<std::uint32_t> words = mapping.as<std::uint32_t>();
    for (const Route route : all_routes) {
      words[0] = 10 + static_cast<std::uint32_t>(route);
      mapping.flush(0, 4);
      submit_by(route, {buffer}, [](const Encoder& e, const auto& b) { e.copy(b[0].range(0, 4), b[0].range(4, 4)); });
      mapping.invalidate(4, 4);
      EXPECT_EQ(words[1], words[0]) << route;
    }
  }
}

TEST_P(Mappings, FlushAndInvalidateMoveOnlyTheirRanges) {
  if (!managed_has_two_copies()) GTEST_SKIP() << "Managed memory has one copy here, so nothing can be stale";
  const Buffer buffer = left_stale({1, 1, 1, 1});
  const Mapping mapping = buffer.range(4, 12).map(MapAccess::ReadWrite, {.persistent = true});
  std::ranges::fill(mapping.as<std::uint32_t>(), 2);
  EXPECT_EQ(download(buffer), (Words{1, 1, 1, 1}));
  mapping.flush(4, 4);
  EXPECT_EQ(download(buffer), (Words{1, 1, 2, 1}));

  set(buffer, 3);
  buffer.device().synchronize(patience);
  EXPECT_EQ(words_of(mapping), (Words{2, 2, 2}));
  mapping.invalidate(8, 4);
  EXPECT_EQ(words_of(mapping), (Words{2, 2, 3}));
}

TEST_P(Mappings, IncoherentMemoryIsNotFlushedByUnmapping) {
  const Buffer buffer = left_stale({1});
  if (const Mapping mapping = buffer.map(MapAccess::Discard); true) mapping.as<std::uint32_t>()[0] = 2;
  EXPECT_EQ(download(buffer)[0], managed_has_two_copies() ? 1 : 2);
}

TEST_P(Mappings, AFlushTakesTheBytesAsTheyAreAtTheCall) {
  if (!managed_has_two_copies()) GTEST_SKIP() << "Managed memory has one copy here, so a flush moves nothing";
  const Buffer buffer = incoherent({0});
  const Buffer scratch = device().upload(Words(4));
  const Mapping mapping = buffer.map(MapAccess::ReadWrite, {.persistent = true});
  // Keeps the device from starting the flush at once.
  device().stream().dispatch(test_kernel(device(), "slow_copy"),
                             {scratch.range(0, 8), scratch.range(8, 8), slow_rounds}, {.threads = {1}});
  device().stream().flush();
  mapping.as<std::uint32_t>()[0] = 1;
  mapping.flush();
  mapping.as<std::uint32_t>()[0] = 2;
  mapping.invalidate();
  EXPECT_EQ(words_of(mapping), Words{1});
}

TEST_P(Mappings, EachThreadReadsItsOwnLatestWrite) {
  constexpr std::uint32_t threads = 8;
  const Buffer buffer = holding(Words(threads));
  const Stream shared(device());
  std::vector<JoiningThread> running;
  running.reserve(threads);
  for (std::uint32_t id = 0; id < threads; ++id) {
    running.emplace_back([&, id] {
      const Buffer own = buffer.range(4 * id, 4);
      for (std::uint32_t round = 0; round < 50; ++round) {
        shared.fill(own, id << 16 | round);
        ASSERT_EQ(round % 2 == 0 ? read(own) : download(own), Words{id << 16 | round});
      }
    });
  }
}

TEST_P(Mappings, MisuseIsNamed) {
  const Buffer hidden = device().allocate(4, {.storage = Storage::Private, .label = "hidden"});
  EXPECT_THAT([&] { read(hidden); }, fails_with<ArgumentError>("'hidden'", "private", "upload", "download"));
  if (has_managed()) {
    EXPECT_THAT([&] { read(device().allocate(4, Storage::Managed), {.persistent = true}); },
                fails_with<ArgumentError>("managed", "coherent"));
  }

  Mapping mapping = holding(Words(3)).range(2, 8).map(MapAccess::Read);
  EXPECT_THAT([&] { mapping.writable_bytes(); }, fails_with<ArgumentError>("only for reading"));
  EXPECT_THAT([&] { mapping.flush(); }, fails_with<ArgumentError>("only reads"));
  EXPECT_THAT([&] { mapping.invalidate(4, 5); }, fails_with<ArgumentError>("do not fit"));
  EXPECT_THAT([&] { mapping.as<const std::uint32_t>(); }, fails_with<ArgumentError>("aligned to 4"));
  mapping.unmap();
  mapping.unmap();
  EXPECT_FALSE(mapping.is_mapped());
  EXPECT_THAT([&] { mapping.bytes(); }, fails_with<ArgumentError>("unmapped"));
}

TEST_P(Mappings, OneKeepsItsBufferAliveAndEndsWhenReplaced) {
  const Buffer first = holding({1});
  Mapping mapping = first.map(MapAccess::Write);
  mapping.as<std::uint32_t>()[0] = 2;
  mapping = holding({3}).map(MapAccess::Read);
  EXPECT_EQ(download(first), Words{2});
  device().trim();
  EXPECT_EQ(read(holding({4})), Words{4});
  EXPECT_EQ(words_of(mapping), Words{3});
}

}  // namespace
}  // namespace anymetal::testing
