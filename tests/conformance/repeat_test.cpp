// A command buffer that runs again on the same stream skips checks that cannot have changed. Each test changes one.
#include "conformance/suite.h"

namespace anymetal::testing {
namespace {

ANYMETAL_CONFORMANCE_SUITE(Repeats);

/// Copies `source` to `target`, and has run twice on the calling thread's stream.
CommandBuffer repeated_copy(const Buffer& source, const Buffer& target) {
  const CommandBuffer commands(source.device());
  commands.copy(source, target);
  for (int run = 0; run < 2; ++run) source.device().stream().submit(commands);
  return commands;
}

TEST_P(Repeats, NoticeThatABufferHasBecomeUnusable) {
  const Buffer source = device().upload(Words{1, 2});
  const Queue queue(device());
  const auto repeat_after = [&](const std::function<void(const Buffer&)>& spoil) {
    const Buffer target = device().allocate(8, Storage::Shared);
    const CommandBuffer commands = repeated_copy(source, target);
    spoil(target);
    return [this, commands] { device().stream().submit(commands); };
  };
  std::optional<Mapping> mapping;
  EXPECT_THAT(repeat_after([&](const Buffer& target) { mapping = target.map(MapAccess::Read); }),
              fails_with<ArgumentError>("scoped mapping"));
  EXPECT_THAT(repeat_after([](const Buffer& target) { target.freeze(); }), fails_with<ArgumentError>("frozen"));
  expect_use_after_free(repeat_after([&](const Buffer& target) { queue.free(target); }));
}

TEST_P(Repeats, WaitForAnotherStreamsWrite) {
  const Pipeline slow = test_kernel(device(), "slow_copy");
  const Stream other(device());
  const Buffer fresh = device().upload(Words{9, 9});
  const Buffer source = device().upload(Words{1, 1});
  const Buffer target = device().allocate(4);
  const CommandBuffer commands = repeated_copy(source.range(0, 4), target);
  other.dispatch(slow, {fresh, source, slow_rounds / 10}, {.threads = 1});
  device().stream().submit(commands);
  EXPECT_EQ(download(target), Words{9});
}

}  // namespace
}  // namespace anymetal::testing
