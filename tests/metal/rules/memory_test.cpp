// Allocations that fail, and the two copies of Managed memory.
#include <cstring>

#include "fixture.h"

namespace anymetal::metal_emulator::rules {
namespace {

using Allocation = EmulatorTest;

TEST_F(Allocation, GivesNilAboveTheLongestLength) {
  change(&Settings::max_buffer_length, 1000);
  EXPECT_EQ(device()->maxBufferLength(), 1000U);
  EXPECT_NE(make_buffer(1000), nullptr);
  EXPECT_EQ(make_buffer(1001), nullptr);
}

TEST_F(Allocation, GivesNilWhenMemoryRunsOut) {
  change(&Settings::max_buffer_length, SIZE_MAX);
  EXPECT_EQ(make_buffer(SIZE_MAX), nullptr);
}

TEST_F(Allocation, GivesNilWhileTooManyBuffersLive) {
  change(&Settings::max_live_buffers, 2);
  make_buffer(4);
  {
    const Pool pool;
    EXPECT_NE(make_buffer(4), nullptr);
    EXPECT_EQ(make_buffer(4), nullptr);
  }
  EXPECT_NE(make_buffer(4), nullptr);
}

TEST_F(Allocation, NoCopyBufferSharesTheMemoryUntilItsLastUse) {
  __block int deallocations = 0;
  MTL::Buffer* buffer = device()->newBuffer(host_pages(), page_size(), shared, ^(void* bytes, NS::UInteger length) {
    EXPECT_EQ(bytes, host_pages());
    EXPECT_EQ(length, page_size());
    ++deallocations;
  });
  host_pages()[0] = std::byte{0};
  MTL::CommandBuffer* commands = make_commands();
  encode_fill(commands, buffer, 7);
  buffer->release();
  EXPECT_EQ(deallocations, 0);
  commands->commit();
  wait_until_idle();
  EXPECT_EQ(deallocations, 1);
  EXPECT_EQ(host_pages()[0], std::byte{7});
}

class Storage : public EmulatorTest {
 protected:
  Storage() { change(&Settings::pose, Pose::discrete_mac); }

  /// The kernel indexes its source, so the emulator cannot tell what it reads, and reports nothing.
  static std::uint32_t read_on_gpu(MTL::Buffer* source, std::size_t offset = 0) {
    MTL::Buffer* target = make_buffer(4);
    run_compute([&](Compute* encoder) {
      encoder->setComputePipelineState(make_pipeline("copy_words"));
      encoder->setBuffer(source, offset, 0);
      encoder->setBuffer(target, 0, 1);
      dispatch_one_thread(encoder);
    });
    return words(target)[0];
  }
};

TEST_F(Storage, SharedHasOneCopy) {
  MTL::Buffer* buffer = make_buffer(4, shared);
  words(buffer)[0] = 5;
  EXPECT_EQ(read_on_gpu(buffer), 5U);
  fill_on_gpu(buffer, 1);
  EXPECT_EQ(words(buffer)[0], 0x01010101U);
}

TEST_F(Storage, PrivateHasOnlyTheGpusCopy) {
  MTL::Buffer* buffer = make_buffer(4, gpu_private);
  fill_on_gpu(buffer, 1);
  EXPECT_EQ(read_on_gpu(buffer), 0x01010101U);
  EXPECT_EQ(buffer->contents(), nullptr);
  EXPECT_THAT(take_violations(), Breaks(Rule::private_contents));
}

TEST_F(Storage, ManagedIsStaleOnTheGpuUntilDidModifyRange) {
  MTL::Buffer* buffer = make_buffer(4, managed);
  words(buffer)[0] = 5;
  EXPECT_EQ(read_on_gpu(buffer), 0U);
  buffer->didModifyRange({0, 4});
  EXPECT_EQ(read_on_gpu(buffer), 5U);
}

TEST_F(Storage, DidModifyRangeLeavesOtherBytesStale) {
  MTL::Buffer* buffer = make_buffer(12, managed);
  std::memset(buffer->contents(), 1, buffer->length());
  buffer->didModifyRange({4, 4});
  EXPECT_EQ(read_on_gpu(buffer, 0), 0U);
  EXPECT_EQ(read_on_gpu(buffer, 4), 0x01010101U);
  EXPECT_EQ(read_on_gpu(buffer, 8), 0U);
}

TEST_F(Storage, ManagedIsStaleOnTheCpuUntilTheSynchronizingBlitHasRun) {
  MTL::Buffer* buffer = make_buffer(4, managed);
  run_compute([&](Compute* encoder) { append_digit(encoder, buffer, 5); });
  MTL::CommandBuffer* commands = make_commands();
  encode_blit(commands, [&](Blit* blit) { blit->synchronizeResource(buffer); });
  {
    const Pause pause;
    commands->commit();
    EXPECT_EQ(words(buffer)[0], 0U);
  }
  commands->waitUntilCompleted();
  EXPECT_EQ(words(buffer)[0], 5U);
}

TEST_F(Storage, ManagedNoCopyBufferStartsWithTheCpusBytes) {
  std::memset(host_pages(), 2, page_size());
  EXPECT_EQ(read_on_gpu(wrap_memory(host_pages(), page_size(), managed)), 0x02020202U);
}

TEST_F(Storage, DidModifyRangeCanBeIgnored) {
  change(&Settings::ignored, IgnoredCall::did_modify);
  MTL::Buffer* buffer = make_buffer(4, managed);
  words(buffer)[0] = 5;
  buffer->didModifyRange({0, 4});
  EXPECT_EQ(read_on_gpu(buffer), 0U);
}

TEST_F(Storage, SynchronizeCanBeIgnored) {
  change(&Settings::ignored, IgnoredCall::synchronize);
  MTL::Buffer* buffer = make_buffer(4, managed);
  fill_on_gpu(buffer, 1);
  synchronize(buffer);
  EXPECT_EQ(words(buffer)[0], 0U);
}

using InlineBytes = EmulatorTest;

TEST_F(InlineBytes, AreCopiedAtTheCallAndDisplaceTheBuffer) {
  MTL::Buffer* target = make_buffer(4);
  std::uint32_t value = 5;
  run_compute([&](Compute* encoder) {
    encoder->setComputePipelineState(make_pipeline("copy_word"));
    encoder->setBuffer(make_buffer(4), 0, 0);
    encoder->setBytes(&value, sizeof(value), 0);
    value = 6;
    encoder->setBuffer(target, 0, 1);
    dispatch_one_thread(encoder);
  });
  EXPECT_EQ(words(target)[0], 5U);
}

}  // namespace
}  // namespace anymetal::metal_emulator::rules
