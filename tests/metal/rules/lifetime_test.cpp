// When objects die, and what a process may leave behind when it exits.
#include <cstdlib>

#include "fixture.h"

namespace anymetal::metal_emulator::rules {
namespace {

using ::testing::ExitedWithCode;

std::size_t live(const std::string& class_name) {
  return live_objects()[class_name];
}

using Lifetime = EmulatorTest;

TEST_F(Lifetime, AnOwnedObjectIsCountedUntilItsLastRelease) {
  MTL::Fence* fence = device()->newFence()->retain();
  fence->release();
  EXPECT_EQ(live("MTLFence"), 1U);
  fence->release();
  EXPECT_EQ(live("MTLFence"), 0U);
}

TEST_F(Lifetime, AnAutoreleasedObjectDiesWithTheInnermostPool) {
  make_commands();
  {
    const Pool pool;
    make_commands();
    EXPECT_EQ(live("MTLCommandBuffer"), 2U);
  }
  EXPECT_EQ(live("MTLCommandBuffer"), 1U);
}

TEST_F(Lifetime, CommittedWorkKeepsItsObjectsUntilItCompletes) {
  {
    const Pause pause;
    {
      const Pool pool;
      MTL::CommandBuffer* commands = make_commands();
      encode_fill(commands, make_buffer(4), 1);
      commands->commit();
    }
    for (const char* kept : {"MTLBuffer", "MTLCommandBuffer", "MTLCommandQueue"}) EXPECT_EQ(live(kept), 1U) << kept;
  }
  wait_until_idle();
  for (const char* dropped : {"MTLBuffer", "MTLCommandBuffer", "MTLCommandQueue"})
    EXPECT_EQ(live(dropped), 0U) << dropped;
}

TEST_F(Lifetime, AnUnretainedCommandBufferLetsItsBufferDieAndFails) {
  MTL::CommandBuffer* commands = make_queue()->commandBufferWithUnretainedReferences();
  {
    const Pause pause;
    MTL::Buffer* buffer = device()->newBuffer(4, shared);
    encode_fill(commands, buffer, 1);
    commands->commit();
    buffer->release();
    EXPECT_EQ(live("MTLBuffer"), 0U);
  }
  commands->waitUntilCompleted();
  EXPECT_THAT(take_violations(), Breaks(Rule::unretained_object_died));
  EXPECT_EQ(commands->status(), MTL::CommandBufferStatusError);
  EXPECT_EQ(commands->error()->code(), MTL::CommandBufferErrorInvalidResource);
}

/// Each test is a new process, since the emulator does not check a forked one.
class ExitStatus : public ::testing::Test {
 protected:
  ExitStatus() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void run_and_exit(void (*body)()) {
    {
      const Pool pool;
      body();
    }
    std::exit(0);
  }

  static std::string only_violation(const std::string& message) {
    return "leaves 1 violation.s.:\n  " + message + "\n$";
  }
};

TEST_F(ExitStatus, FailsForAViolationUnlessItIsTaken) {
  EXPECT_EXIT(run_and_exit([] { make_buffer(0); }), ExitedWithCode(1), only_violation(".*the length is zero"));
  const auto take = [] {
    make_buffer(0);
    take_violations();
  };
  EXPECT_EXIT(run_and_exit(take), ExitedWithCode(0), "the length is zero\n$");
}

TEST_F(ExitStatus, FailsForALeakedObject) {
  const auto leak = [] {
    MTL::CompileOptions::alloc()->init();
    MTL::CompileOptions::alloc()->init();
  };
  EXPECT_EXIT(run_and_exit(leak), ExitedWithCode(1), only_violation("2 MTLCompileOptions never released"));
  EXPECT_EXIT(run_and_exit([] { MTL::CompileOptions::alloc()->init()->release(); }), ExitedWithCode(0), "^$");
}

TEST_F(ExitStatus, FailsForALeakedCommandBuffer) {
  EXPECT_EXIT(run_and_exit([] { run(make_commands()->retain()); }), ExitedWithCode(1),
              only_violation("1 MTLCommandBuffer never released"));
}

TEST_F(ExitStatus, AllowsObjectsThatAProgramMayKeep) {
  const auto keep = [] {
    make_buffer(4)->retain();
    make_queue()->retain();
    make_event()->retain();
  };
  EXPECT_EXIT(run_and_exit(keep), ExitedWithCode(0), "^$");
}

TEST_F(ExitStatus, AllowsAnObjectThatAStaticDestructorReleases) {
  const auto keep = [] { static const auto options = NS::TransferPtr(MTL::CompileOptions::alloc()->init()); };
  EXPECT_EXIT(run_and_exit(keep), ExitedWithCode(0), "^$");
}

}  // namespace
}  // namespace anymetal::metal_emulator::rules
