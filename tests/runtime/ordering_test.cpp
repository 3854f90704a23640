#include <numeric>
#include <random>
#include <thread>

#include "runtime/kernels.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

class Ordering : public EachDevice {};
ANYMETAL_ON_EACH_DEVICE(Ordering);

TEST_P(Ordering, AWriteWaitsForEarlierReadersInEveryReplay) {
  constexpr std::uint32_t count = 1 << 16;
  const Buffer x = device().allocate(4 * count);
  const Buffer total = device().upload(Words{0});
  const CommandBuffer commands(device());
  commands.dispatch(test_kernel(device(), "set"), {x, 1}, {.threads = {count}});
  commands.dispatch(test_kernel(device(), "sum"), {x, total}, {.threads = {count}});
  commands.dispatch(test_kernel(device(), "set"), {x, 0}, {.threads = {count}});
  for (int run = 0; run < 200; ++run) device().stream().submit(commands);
  EXPECT_EQ(download<std::uint32_t>(total), Words{200 * count});
}

TEST_P(Ordering, StreamsThatShareMemoryKeepTheOrderOfTheCalls) {
  const Stream first(device());
  const Stream second(device());
  const Buffer source = device().upload(Words{7, 7});
  const Buffer middle = device().upload(Words{0, 0});
  const Buffer result = device().upload(Words{0, 0});
  first.dispatch(test_kernel(device(), "slow_copy"), {source, middle, slow_rounds}, {.threads = {1}});
  second.fill(source, 0);
  second.copy(middle, result);
  EXPECT_EQ(download<std::uint32_t>(result)[0], 7);
}

TEST_P(Ordering, AnUploadWaitsForEarlierReaders) {
  for (const Storage storage : {Storage::Private, Storage::Shared}) {
    const Buffer source = device().allocate(8, storage);
    const Buffer result = device().allocate(8);
    const Stream stream = device().stream();
    stream.upload(Words{7, 7}, source);
    stream.dispatch(test_kernel(device(), "slow_copy"), {source, result, slow_rounds}, {.threads = {1}});
    stream.upload(Words{9, 9}, source);
    EXPECT_EQ(download<std::uint32_t>(result)[0], 7);
    EXPECT_EQ(download<std::uint32_t>(source)[0], 9);
  }
}

TEST_P(Ordering, AReplaySeesCurrentContentsAndOwnsItsBuffers) {
  const Buffer target = device().upload(Words{0});
  const Buffer source = device().upload(Words{0});
  const CommandBuffer commands(device());
  {
    const Buffer temporary = device().allocate(4);
    commands.copy(source, temporary);
    commands.dispatch(test_kernel(device(), "mix_into"), {temporary, target, 1}, {.threads = {1}});
  }
  const Buffer bystander = device().upload(Words{99});
  for (const std::uint32_t value : {10U, 20U}) {
    device().stream().upload(Words{value}, source);
    device().stream().submit(commands);
  }
  EXPECT_EQ(download<std::uint32_t>(target), Words{11 * 31 + 21});
  EXPECT_EQ(download<std::uint32_t>(bystander), Words{99});
  EXPECT_THAT([&] { commands.fill(target, 0); }, fails_with<ArgumentError>("submitted"));
  device().stream().submit(CommandBuffer(device()));
  device().synchronize();
}

TEST_P(Ordering, EachThreadReadsItsOwnLatestWrite) {
  const Pipeline set = test_kernel(device(), "set");
  const Stream shared(device());
  std::atomic<int> stale = 0;
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (std::uint32_t id = 0; id < 8; ++id) {
    threads.emplace_back([&, id] {
      const Buffer slot = device().allocate(4);
      const Stream stream = id % 2 == 0 ? shared : device().stream();
      for (std::uint32_t value = id << 16; value < (id << 16) + 500; ++value) {
        stream.dispatch(set, {slot, value}, {.threads = {1}});
        if (download<std::uint32_t>(slot)[0] != value) ++stale;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(stale, 0);
}

/// Adds random commands over overlapping ranges to an encoder, and returns them as a function of host memory.
class RandomCommands {
 public:
  static constexpr std::size_t words = 2048;
  using Memory = std::vector<Words>;
  using Effect = std::function<void(Memory&)>;

  RandomCommands(const Device& device, unsigned seed) : mix_(test_kernel(device, "mix_into")), random_(seed) {
    for (int i = 0; i < 3; ++i) {
      Words& host = expected.emplace_back(words);
      std::generate(host.begin(), host.end(), std::ref(random_));
      buffers.push_back(device.upload(host));
    }
  }

  std::size_t below(std::size_t end) { return random_() % end; }

  Effect add_to(const Encoder& encoder) {
    const std::size_t count = 1 + below(words / 4);
    const std::size_t from = below(buffers.size());
    const std::size_t to = below(buffers.size());
    const std::size_t source = below(words - count);
    const std::size_t target = below(words - count);
    const Buffer source_range = buffers[from].range(4 * source, 4 * count);
    const Buffer target_range = buffers[to].range(4 * target, 4 * count);
    const auto salt = static_cast<std::uint8_t>(below(256));
    const bool overlaps = from == to && source < target + count && target < source + count;
    if (overlaps || below(8) == 0) {
      encoder.fill(target_range, salt);
      return [=](Memory& memory) { std::fill_n(&memory[to][target], count, salt * 0x01010101U); };
    }
    if (below(4) == 0) {
      encoder.copy(source_range, target_range);
      return [=](Memory& memory) { std::copy_n(&memory[from][source], count, &memory[to][target]); };
    }
    encoder.dispatch(mix_, {source_range, target_range, salt}, {.threads = {count}, .group_size = {32}});
    return [=](Memory& memory) {
      for (std::size_t i = 0; i < count; ++i)
        memory[to][target + i] = memory[to][target + i] * 31 + memory[from][source + i] + salt;
    };
  }

  std::vector<Buffer> buffers;
  Memory expected;

 private:
  Pipeline mix_;
  std::mt19937 random_;
};

TEST_P(Ordering, RandomProgramsGiveTheBytesOfASerialRun) {
  const std::array streams{Stream(device()), Stream(device()), device().stream()};
  for (unsigned seed = 0; seed < 30; ++seed) {
    RandomCommands program(device(), seed);
    const CommandBuffer recording(device());
    std::vector<RandomCommands::Effect> recorded(40);
    for (auto& effect : recorded) effect = program.add_to(recording);

    std::size_t stream = 0;
    for (int step = 0; step < 120; ++step) {
      if (program.below(10) == 0) stream = program.below(streams.size());
      if (program.below(20) == 0) {
        streams[stream].submit(recording);
        for (const auto& effect : recorded) effect(program.expected);
      } else {
        program.add_to(streams[stream])(program.expected);
      }
    }
    for (std::size_t i = 0; i < program.buffers.size(); ++i) {
      ASSERT_EQ(download<std::uint32_t>(program.buffers[i]), program.expected[i]) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace anymetal::testing
