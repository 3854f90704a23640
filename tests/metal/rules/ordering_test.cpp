// Work is reordered unless a barrier, a fence, a tracked buffer or an event orders it.
#include <set>

#include "fixture.h"

namespace anymetal::metal_emulator::rules {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

/// Encodes and commits work that leaves its result in the buffer's first word.
using Work = std::function<void(MTL::CommandQueue*, MTL::Buffer*)>;

/// Each run is committed whole before any of it starts, so the seed alone decides the results.
std::set<std::uint32_t> results_of(MTL::ResourceOptions options, const Work& work) {
  constexpr int runs = 16;
  MTL::CommandQueue* queue = make_queue();
  std::set<std::uint32_t> results;
  for (int i = 0; i < runs; ++i) {
    const Pool pool;
    MTL::Buffer* result = make_buffer(4, options);
    {
      const Pause pause;
      work(queue, result);
    }
    wait_until_idle();
    results.insert(words(result)[0]);
  }
  return results;
}

/// Appends the digits from 1 to `count` in one encoder, which calls `after_digit` after each.
Work dispatches(MTL::DispatchType type, std::uint32_t count,
                const std::function<void(Compute*, std::uint32_t)>& after_digit = {}) {
  return [=](MTL::CommandQueue* queue, MTL::Buffer* log) {
    MTL::CommandBuffer* commands = queue->commandBuffer();
    Compute* encoder = commands->computeCommandEncoder(type);
    for (std::uint32_t digit = 1; digit <= count; ++digit) {
      append_digit(encoder, log, digit);
      if (after_digit) after_digit(encoder, digit);
    }
    encoder->endEncoding();
    commands->commit();
  };
}

void buffer_barrier(Compute* encoder, std::uint32_t /*digit*/) {
  encoder->memoryBarrier(MTL::BarrierScopeBuffers);
}

using Dispatches = EmulatorTest;

TEST_F(Dispatches, KeepTheirOrderInASerialEncoder) {
  EXPECT_THAT(results_of(untracked, dispatches(MTL::DispatchTypeSerial, 3)), ElementsAre(123));
}

TEST_F(Dispatches, AreReorderedInAConcurrentEncoderEvenOnATrackedBuffer) {
  EXPECT_THAT(results_of(shared, dispatches(MTL::DispatchTypeConcurrent, 3)), Contains(321));
}

TEST_F(Dispatches, KeepTheirOrderWithBarriers) {
  EXPECT_THAT(results_of(untracked, dispatches(MTL::DispatchTypeConcurrent, 3, buffer_barrier)), ElementsAre(123));
}

TEST_F(Dispatches, AreReorderedOnEachSideOfABarrierButNotAcrossIt) {
  const auto barrier_in_the_middle = [](Compute* encoder, std::uint32_t digit) {
    if (digit == 2) encoder->memoryBarrier(MTL::BarrierScopeBuffers);
  };
  const auto results = results_of(untracked, dispatches(MTL::DispatchTypeConcurrent, 4, barrier_in_the_middle));
  EXPECT_THAT(results, Contains(2143));
  EXPECT_THAT(results, ::testing::IsSubsetOf({1234, 1243, 2134, 2143}));
}

TEST_F(Dispatches, AreNotOrderedByABarrierForTextures) {
  const auto texture_barrier = [](Compute* encoder, std::uint32_t) {
    encoder->memoryBarrier(MTL::BarrierScopeTextures);
  };
  EXPECT_THAT(results_of(untracked, dispatches(MTL::DispatchTypeConcurrent, 2, texture_barrier)), Contains(21));
}

TEST_F(Dispatches, AreReorderedIfBarriersAreIgnored) {
  change(&Settings::ignored, IgnoredCall::barrier);
  EXPECT_THAT(results_of(untracked, dispatches(MTL::DispatchTypeConcurrent, 2, buffer_barrier)), Contains(21));
}

TEST_F(Dispatches, HaveOrdersThatTheSeedDecides) {
  const auto orders_for = [](std::uint64_t seed) {
    change(&Settings::seed, seed);
    return results_of(untracked, dispatches(MTL::DispatchTypeConcurrent, 5));
  };
  const std::set<std::uint32_t> first = orders_for(1);
  EXPECT_EQ(orders_for(1), first);
  EXPECT_NE(orders_for(2), first);
}

enum class Split { encoders, command_buffers };

/// Two encoders, which are in one command buffer or in two.
class Encoders : public EmulatorTest, public ::testing::WithParamInterface<Split> {
 protected:
  using Half = std::function<void(MTL::CommandBuffer*, MTL::Buffer*)>;

  static Work halves(const Half& first, const Half& second) {
    return [=](MTL::CommandQueue* queue, MTL::Buffer* result) {
      MTL::CommandBuffer* commands = queue->commandBuffer();
      first(commands, result);
      if (GetParam() == Split::command_buffers) {
        commands->commit();
        commands = queue->commandBuffer();
      }
      second(commands, result);
      commands->commit();
    };
  }

  struct Fences {
    MTL::Fence* wait = nullptr;
    MTL::Fence* update = nullptr;
  };

  static Half append(std::uint32_t digit) { return append(digit, Fences()); }

  static Half append(std::uint32_t digit, Fences fences) {
    return [=](MTL::CommandBuffer* commands, MTL::Buffer* log) {
      encode_compute(commands, [&](Compute* encoder) {
        if (fences.wait != nullptr) encoder->waitForFence(fences.wait);
        append_digit(encoder, log, digit);
        if (fences.update != nullptr) encoder->updateFence(fences.update);
      });
    };
  }

  /// The results are what a copy saw of a buffer that the other encoder changes from zeros to ones.
  static std::set<std::uint32_t> copies_of(MTL::ResourceOptions options, bool copy_first) {
    return results_of(untracked, [=](MTL::CommandQueue* queue, MTL::Buffer* result) {
      MTL::Buffer* source = make_buffer(4, options);
      const Half fill = [=](MTL::CommandBuffer* commands, MTL::Buffer*) { encode_fill(commands, source, 1); };
      const Half copy = [=](MTL::CommandBuffer* commands, MTL::Buffer* target) {
        encode_blit(commands, [&](Blit* blit) { blit->copyFromBuffer(source, 0, target, 0, 4); });
      };
      (copy_first ? halves(copy, fill) : halves(fill, copy))(queue, result);
    });
  }
};

TEST_P(Encoders, WriteAfterWriteIsOrderedOnlyIfTracked) {
  EXPECT_THAT(results_of(shared, halves(append(1), append(2))), ElementsAre(12));
  EXPECT_THAT(results_of(untracked, halves(append(1), append(2))), Contains(21));
}

TEST_P(Encoders, ReadAfterWriteIsOrderedOnlyIfTracked) {
  EXPECT_THAT(copies_of(shared, false), ElementsAre(0x01010101));
  EXPECT_THAT(copies_of(untracked, false), Contains(0));
}

TEST_P(Encoders, WriteAfterReadIsOrderedOnlyIfTracked) {
  EXPECT_THAT(copies_of(shared, true), ElementsAre(0));
  EXPECT_THAT(copies_of(untracked, true), Contains(0x01010101));
}

TEST_P(Encoders, AreOrderedByAFence) {
  MTL::Fence* fence = make_fence();
  EXPECT_THAT(results_of(untracked, halves(append(1, {.update = fence}), append(2, {.wait = fence}))), ElementsAre(12));
}

TEST_P(Encoders, AreNotOrderedByHalfAFence) {
  MTL::Fence* fence = make_fence();
  EXPECT_THAT(results_of(untracked, halves(append(1), append(2, {.wait = fence}))), Contains(21));
  EXPECT_THAT(results_of(untracked, halves(append(1, {.update = fence}), append(2, {.update = fence}))), Contains(21));
}

TEST_P(Encoders, AreReorderedIfFencesAreIgnored) {
  change(&Settings::ignored, IgnoredCall::fence);
  MTL::Fence* fence = make_fence();
  EXPECT_THAT(results_of(untracked, halves(append(1, {.update = fence}), append(2, {.wait = fence}))), Contains(21));
}

TEST_P(Encoders, AreOrderedByAnEvent) {
  const Half append_after_event = [](MTL::CommandBuffer* commands, MTL::Buffer* log) {
    MTL::Event* event = make_event();
    commands->encodeSignalEvent(event, 1);
    commands->encodeWait(event, 1);
    append(2)(commands, log);
  };
  EXPECT_THAT(results_of(untracked, halves(append(1), append_after_event)), ElementsAre(12));
}

INSTANTIATE_TEST_SUITE_P(In, Encoders, ::testing::Values(Split::encoders, Split::command_buffers),
                         [](const auto& split) {
                           return split.param == Split::encoders ? "OneCommandBuffer" : "TwoCommandBuffers";
                         });

}  // namespace
}  // namespace anymetal::metal_emulator::rules
