#include "conformance/byte_patterns.h"
#include "support/joining_thread.h"

namespace anymetal::testing {
namespace {

using Mode = CommandBuffer::Mode;

ANYMETAL_CONFORMANCE_SUITE(CommandBuffers);

TEST_P(CommandBuffers, AnEmptyOneSubmitsAndSignals) {
  for (const Mode mode : {Mode::OneShot, Mode::Reusable}) {
    const CommandBuffer commands(device(), mode);
    commands.barrier();
    EXPECT_EQ(commands.mode(), mode);
    EXPECT_EQ(commands.command_count(), 0);
    const Event done;
    Queue(device()).submit(commands, {.signal = {done.at(1)}});
    EXPECT_NO_THROW(done.wait(1, patience));
  }
}

TEST_P(CommandBuffers, AOneShotRunsOnceAndLetsGoOfItsBuffers) {
  const Buffer result = device().upload(Words{0});
  const std::uint64_t before = counter("active_bytes");
  const CommandBuffer commands(device(), Mode::OneShot);
  commands.copy(device().upload(Words{5}), result);
  EXPECT_EQ(download(result), Words{0});
  EXPECT_THAT([&] { device().stream().submit(commands, {result}); }, fails_with<ArgumentError>("0 slots"));
  device().stream().submit(commands);
  EXPECT_THAT([&] { device().stream().submit(commands); }, fails_with<ArgumentError>("only once"));
  EXPECT_THAT([&] { commands.fill(result, 0); }, fails_with<ArgumentError>("no more commands"));
  device().synchronize(patience);
  EXPECT_EQ(counter("active_bytes"), before);
  EXPECT_EQ(download(result), Words{5});
}

// On CUDA a kernel may start while its predecessor runs. No load may move ahead of its wait, whatever its pointer
// promises.
TEST_P(CommandBuffers, AKernelSeesAllThatASlowPredecessorWrote) {
  const Library library = device().library(R"(
      kernel void slow(device uint* word, constant uint& rounds) {
        uint value = *word;
        for (uint i = 0; i < rounds; ++i) value = (value ^ value >> 7) * 2654435761u + 1;
        *word = value;
      }
      kernel void idle(const device uint* word, device uint* seen, uint i [[thread_position_in_grid]]) {
        if (i > 0) *seen = *word;
      }
      kernel void look(const device uint* __restrict word, constant uint& same, device uint* __restrict seen) {
        seen[0] = *word;
        seen[1] = same;
      })");
  constexpr std::uint32_t rounds = 20000;
  constexpr std::size_t links = 8;
  const Buffer word = device().upload(Words{1});
  const Buffer seen = device().allocate(8 * links);
  const Pipeline slow = library.pipeline("slow");
  const Pipeline idle = library.pipeline("idle");
  const Pipeline look = library.pipeline("look");
  const auto encode = [&](const Encoder& encoder) {
    for (std::size_t link = 0; link < links; ++link) {
      encoder.dispatch(slow, {word, rounds}, {.threads = {1}});
      order(encoder);
      if (link % 2 == 1) encoder.dispatch(idle, {word, seen.range(8 * link, 8)}, {.threads = {1}});
      order(encoder);
      encoder.dispatch(look, {word, word, seen.range(8 * link, 8)}, {.threads = {1}});
      order(encoder);
    }
  };
  const CommandBuffer commands(device());
  encode(commands);
  std::uint32_t value = 1;
  for (int replay = 0; replay < 3; ++replay) {
    Words expected;
    for (std::size_t link = 0; link < links; ++link) {
      for (std::uint32_t i = 0; i < rounds; ++i) value = (value ^ value >> 7) * 2654435761U + 1;
      expected.insert(expected.end(), 2, value);
    }
    replay == 1 ? encode(device().stream()) : device().stream().submit(commands);
    EXPECT_EQ(download(seen), expected);
  }
}

TEST_P(CommandBuffers, AReusableOneKeepsItsBuffersAndItsData) {
  const Buffer total = device().upload(Words{0});
  const CommandBuffer commands(device());
  if (const Buffer scratch = device().allocate(8); true) {
    commands.update(Words{1, 2}, scratch);
    order(commands);
    commands.dispatch(test_kernel(device(), "sum"), {scratch, total}, {.threads = {2}});
    order(commands);
    commands.fill(scratch, 100U);
  }
  for (int round = 0; round < 3; ++round) {
    device().stream().submit(commands);
    Queue(device()).submit(commands);
    device().trim();
    device().stream().upload(Words{9, 9}, device().allocate(8, Storage::Shared));
  }
  EXPECT_EQ(download(total), Words{18});
  EXPECT_EQ(commands.command_count(), 3);
  EXPECT_THAT([&] { commands.slot(4); }, fails_with<ArgumentError>("no more commands"));
}

ANYMETAL_CONFORMANCE_SUITE(BindingTables);

TEST_P(BindingTables, EachHeldSubmissionKeepsItsOwnTableAlive) {
  const CommandBuffer commands(device());
  const Buffer from = commands.slot(4);
  commands.dispatch(test_kernel(device(), "mix_into"), {from, commands.slot(4), 1}, {.threads = {1}});
  EXPECT_EQ(commands.slot_count(), 2);
  const Buffer results = device().upload(Words(4));
  const Event gate;
  const Queue queue(device());
  for (std::uint32_t i = 0; i < 4; ++i) {
    queue.submit(commands, {.wait = {gate.at(1)}}, {device().upload(Words{10 * i}), results.range(4 * i, 4)});
    device().trim();
  }
  gate.signal(1);
  EXPECT_EQ(download(results), (Words{1, 11, 21, 31}));
}

TEST_P(BindingTables, TheOrderIsRightHoweverTheBuffersOverlap) {
  // Three slots and a recorded range, of four words each, in one arena. That makes far more patterns than are cached.
  constexpr std::size_t recorded = 6;
  const Buffer arena = device().upload(Words(16));
  const Buffer log = device().upload(Words(4));
  const Pipeline mix = test_kernel(device(), "mix_into");
  const CommandBuffer commands(device());
  const std::array parts{commands.slot(16), commands.slot(16), arena.range(4 * recorded, 16), commands.slot(16)};
  for (std::uint32_t i = 0; i < parts.size(); ++i) {
    if (i % 2 == 0) commands.dispatch(test_kernel(device(), "set"), {parts[i].range(4, 12), 50 + i}, {.threads = {3}});
    if (i % 2 == 1) commands.fill(parts[i].range(0, 12), 50 + i);
    order(commands);
  }
  for (const Buffer& part : parts) {
    commands.dispatch(mix, {part, log, 0}, {.threads = {4}});
    order(commands);
    commands.fill(part.range(8, 4), 0);
    order(commands);
  }

  Words words(16);
  Words expected_log(4);
  for (std::size_t round = 0; round < 120; ++round) {
    // Each table comes twice in a row, and again long after.
    const std::size_t n = round / 2 % 40;
    const std::array<std::size_t, 4> starts{n * 5 % 13, n * 3 % 11, recorded, n % 7 * 2};
    device().stream().submit(
        commands, {arena.range(4 * starts[0], 16), arena.range(4 * starts[1], 16), arena.range(4 * starts[3], 16)});
    for (std::uint32_t i = 0; i < starts.size(); ++i) std::fill_n(&words[starts[i] + 1 - i % 2], 3, 50 + i);
    for (const std::size_t start : starts) {
      for (std::size_t i = 0; i < 4; ++i) expected_log[i] = expected_log[i] * 31 + words[start + i];
      words[start + 2] = 0;
    }
  }
  EXPECT_EQ(download(arena), words);
  EXPECT_EQ(download(log), expected_log);
}

TEST_P(BindingTables, BarriersFollowEachTablesOverlaps) {
  if (modes().dispatch == DispatchMode::Serial || modes().hazards == Hazards::Manual) {
    GTEST_SKIP() << "in this mode, barriers do not depend on the buffers";
  }
  const Buffer arena = device().allocate(64);
  const Buffer other = device().allocate(16);
  const Buffer recorded = device().allocate(16);
  const CommandBuffer commands(device());
  commands.fill(commands.slot(16), 1U);
  commands.fill(commands.slot(16), 2U);
  commands.fill(recorded, 3U);
  const auto barriers_with = [&](const BindingTable& table) {
    device().reset_counters();
    device().stream().submit(commands, table);
    return counter("barriers");
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(barriers_with({arena.range(0, 16), other}), 0);
    EXPECT_EQ(barriers_with({other, other}), 1);
    EXPECT_EQ(barriers_with({arena.range(0, 16), arena.range(16, 16)}), modes().hazards == Hazards::Buffers);
    EXPECT_EQ(barriers_with({arena.range(0, 16), arena.range(12, 16)}), 1);
    EXPECT_EQ(barriers_with({other, recorded}), 1);
    EXPECT_EQ(barriers_with({recorded, recorded}), 2);
  }
}

TEST_P(BindingTables, StorageAndAlignmentMayChangeBetweenSubmissions) {
  const CommandBuffer commands(device());
  const Buffer from = commands.slot(32);
  commands.copy(from, commands.slot(32));
  order(commands);
  commands.fill(from, std::uint16_t{0xfdfe});
  constexpr std::array storages{Storage::Private, Storage::Shared, Storage::Managed};
  for (const std::size_t offset : {0, 1, 16, 2, 4, 0}) {
    for (std::size_t pair = 0; pair < 9; ++pair) {
      Bytes expected_source = numbered_bytes(64, pair);
      Bytes expected_target(64);
      const Buffer source = device().allocate(64, storages[pair / 3]);
      const Buffer target = device().allocate(64, storages[pair % 3]);
      device().stream().upload(expected_source, source);
      device().stream().upload(expected_target, target);
      device().stream().submit(commands, {source.range(offset, 32), target.range(16, 32)});
      for (std::size_t i = 0; i < 32; ++i) {
        expected_target[16 + i] = std::exchange(expected_source[offset + i], i % 2 == 0 ? 0xfe : 0xfd);
      }
      ASSERT_EQ(download<std::uint8_t>(source), expected_source) << offset << ", " << pair;
      ASSERT_EQ(download<std::uint8_t>(target), expected_target) << offset << ", " << pair;
    }
    // The next table may get new memory at an old address.
    device().synchronize(patience);
    device().trim();
  }
}

TEST_P(BindingTables, ThreadsMaySubmitOneRecordingWithTheirOwnTables) {
  const CommandBuffer commands(device());
  const Buffer from = commands.slot(4);
  commands.dispatch(test_kernel(device(), "sum"), {from, commands.slot(4)}, {.threads = {1}});
  std::vector<JoiningThread> threads;
  threads.reserve(4);
  for (std::uint32_t id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      const BindingTable table{device().upload(Words{id}), device().upload(Words{0})};
      for (int i = 0; i < 50; ++i) device().stream().submit(commands, table);
      EXPECT_EQ(download(table[1]), Words{50 * id});
    });
  }
}

TEST_P(BindingTables, BadTablesAreRefusedAndRunNothing) {
  const Buffer arena = device().upload(Words{1, 2, 3, 4, 5});
  const CommandBuffer commands(device());
  const Buffer from = commands.slot(8);
  const Buffer to = commands.slot(8);
  commands.copy(from, to);
  order(commands);
  commands.dispatch(test_kernel(device(), "set"), {from, 9}, {.threads = {1}});
  const auto with = [&](const BindingTable& table) {
    return [&, table] { device().stream().submit(commands, table); };
  };
  const Buffer last = arena.range(12, 8);
  const auto expect_refusals = [&] {
    EXPECT_THAT(with({last}), fails_with<ArgumentError>("2 slots", "1 buffers"));
    EXPECT_THAT(with({arena, last}), fails_with<ArgumentError>("slot 0", "8 bytes", "20"));
    EXPECT_THAT(with({last, to}), fails_with<ArgumentError>("slot 1", "another slot"));
    EXPECT_THAT(with({arena.range(2, 8), last}), fails_with<ArgumentError>("slot 0", "multiple of 4"));
    EXPECT_THAT(with({arena.range(8, 8), last}), fails_with<ArgumentError>("overlaps"));
  };
  expect_refusals();
  EXPECT_EQ(download(arena), (Words{1, 2, 3, 4, 5}));
  with({arena.range(0, 8), last})();
  expect_refusals();
  EXPECT_EQ(download(arena), (Words{9, 2, 3, 1, 2}));
}

TEST_P(BindingTables, ASlotWorksOnlyInItsOwnCommandBuffer) {
  const CommandBuffer commands(device());
  const Buffer slot = commands.slot(4);
  EXPECT_THAT([&] { CommandBuffer(device()).fill(slot, 0); }, fails_with<ArgumentError>("another command buffer"));
  const auto has_no_memory = fails_with<ArgumentError>("slot 0 has no memory");
  EXPECT_THAT([&] { device().stream().fill(slot, 0); }, has_no_memory);
  EXPECT_THAT([&] { device().stream().upload(Words{0}, slot); }, has_no_memory);
  EXPECT_THAT([&] { download(slot); }, has_no_memory);
  EXPECT_THAT([&] { slot.export_native(); }, has_no_memory);
}

}  // namespace
}  // namespace anymetal::testing
