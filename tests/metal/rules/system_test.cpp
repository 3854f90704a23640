// The systems that the emulator poses as, their captures, and the variables that choose among them.
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "fixture.h"
#include "support/scratch_folder.h"

namespace anymetal::metal_emulator::rules {
namespace {

using ::testing::ExitedWithCode;
using ::testing::HasSubstr;

struct System {
  const char* name;
  Pose pose;
  NS::Integer version;
  bool is_apple7;
  bool is_mac2;
  bool has_unified_memory;
};

class Poses : public EmulatorTest, public ::testing::WithParamInterface<System> {
 protected:
  Poses() { change(&Settings::pose, GetParam().pose); }
};

TEST_P(Poses, HaveTheirSystemVersion) {
  const NS::Integer version = GetParam().version;
  NS::ProcessInfo* process = NS::ProcessInfo::processInfo();
  EXPECT_EQ(process->operatingSystemVersion().majorVersion, version);
  EXPECT_TRUE(process->isOperatingSystemAtLeastVersion({version - 1, 9, 9}));
  EXPECT_TRUE(process->isOperatingSystemAtLeastVersion({version, 0, 0}));
  EXPECT_FALSE(process->isOperatingSystemAtLeastVersion({version, 0, 1}));
}

TEST_P(Poses, HaveTheirKindOfGpu) {
  EXPECT_EQ(device()->supportsFamily(MTL::GPUFamilyApple7), GetParam().is_apple7);
  EXPECT_EQ(device()->supportsFamily(MTL::GPUFamilyMac2), GetParam().is_mac2);
  EXPECT_EQ(device()->hasUnifiedMemory(), GetParam().has_unified_memory);
}

TEST_P(Poses, SayThatTheyAreNoGpu) {
  EXPECT_THAT(device()->name()->utf8String(), HasSubstr("Metal emulator (not a GPU)"));
}

TEST_P(Poses, CanHaveAGpuThatIsTooOld) {
  change(&Settings::gpu_too_old, true);
  ASSERT_NE(device(), nullptr);
  EXPECT_FALSE(device()->supportsFamily(MTL::GPUFamilyApple7));
  EXPECT_FALSE(device()->supportsFamily(MTL::GPUFamilyMac2));
}

INSTANTIATE_TEST_SUITE_P(All, Poses,
                         ::testing::Values(System{"AppleSilicon", Pose::apple_silicon, 26, true, true, true},
                                           System{"DiscreteMac", Pose::discrete_mac, 14, false, true, false},
                                           System{"Ios", Pose::ios, 17, true, false, true}),
                         [](const auto& each) { return each.param.name; });

using DeviceList = EmulatorTest;

TEST_F(DeviceList, HasTheLowPowerGpuBeforeTheDefaultOne) {
  change(&Settings::pose, Pose::discrete_mac);
  NS::Array* devices = MTL::CopyAllDevices()->autorelease();
  ASSERT_EQ(devices->count(), 2U);
  auto* first = devices->object<MTL::Device>(0);
  EXPECT_TRUE(first->isLowPower());
  EXPECT_THAT(first->name()->utf8String(), HasSubstr("not a GPU"));
  EXPECT_EQ(devices->object<MTL::Device>(1), device());
  EXPECT_FALSE(device()->isLowPower());
  EXPECT_NE(first->registryID(), device()->registryID());
}

TEST_F(DeviceList, IsNilOnIos) {
  change(&Settings::pose, Pose::ios);
  EXPECT_EQ(MTL::CopyAllDevices(), nullptr);
}

TEST_F(DeviceList, CanBeEmpty) {
  change(&Settings::no_devices, true);
  EXPECT_EQ(device(), nullptr);
  NS::Array* devices = MTL::CopyAllDevices()->autorelease();
  ASSERT_NE(devices, nullptr);
  EXPECT_EQ(devices->count(), 0U);
}

class Capture : public EmulatorTest {
 protected:
  Capture() {
    change(&Settings::capture_allowed, true);
    descriptor_->setCaptureObject(queue_);
    descriptor_->setDestination(MTL::CaptureDestinationGPUTraceDocument);
    write_to("trace");
  }

  void TearDown() override {
    manager_->stopCapture();
    EmulatorTest::TearDown();
  }

  void write_to(const char* name) {
    descriptor_->setOutputURL(NS::URL::fileURLWithPath(string_of(folder_.path() / name)));
  }

  /// The error's code, or nothing if it has started.
  std::optional<NS::Integer> start() {
    NS::Error* error = nullptr;
    return manager_->startCapture(descriptor_, &error) ? std::nullopt : std::optional(error->code());
  }

  /// The trace tells command buffers apart by the length of their fill.
  static MTL::CommandBuffer* fill(MTL::CommandQueue* queue, std::size_t length) {
    MTL::CommandBuffer* commands = queue->commandBuffer();
    encode_fill(commands, make_buffer(length), 1);
    return commands;
  }

  /// Without its first line.
  std::string trace() const {
    std::ifstream file(folder_.path() / "trace");
    std::string notice;
    std::getline(file, notice);
    EXPECT_THAT(notice, HasSubstr("not a GPU"));
    return {std::istreambuf_iterator<char>(file), {}};
  }

  testing::ScratchFolder folder_;
  MTL::CommandQueue* queue_ = make_queue();
  MTL::CaptureManager* manager_ = MTL::CaptureManager::sharedCaptureManager();
  MTL::CaptureDescriptor* descriptor_ = make<MTL::CaptureDescriptor>();
};

TEST_F(Capture, MustBeEnabled) {
  EXPECT_TRUE(manager_->supportsDestination(MTL::CaptureDestinationGPUTraceDocument));
  change(&Settings::capture_allowed, false);
  EXPECT_FALSE(manager_->supportsDestination(MTL::CaptureDestinationGPUTraceDocument));
  EXPECT_EQ(start(), MTL::CaptureErrorNotSupported);
  EXPECT_FALSE(manager_->isCapturing());
}

TEST_F(Capture, RunsOneAtATime) {
  EXPECT_EQ(start(), std::nullopt);
  EXPECT_TRUE(manager_->isCapturing());
  write_to("second trace");
  EXPECT_EQ(start(), MTL::CaptureErrorAlreadyCapturing);
  manager_->stopCapture();
  EXPECT_EQ(start(), std::nullopt);
}

TEST_F(Capture, NeedsAUrl) {
  descriptor_->setOutputURL(nullptr);
  EXPECT_EQ(start(), MTL::CaptureErrorInvalidDescriptor);
}

TEST_F(Capture, NeedsADeviceOrAQueue) {
  descriptor_->setCaptureObject(make_buffer(4));
  EXPECT_EQ(start(), MTL::CaptureErrorInvalidDescriptor);
}

TEST_F(Capture, NeverOverwritesATrace) {
  EXPECT_EQ(start(), std::nullopt);
  manager_->stopCapture();
  EXPECT_EQ(start(), MTL::CaptureErrorInvalidDescriptor);
}

TEST_F(Capture, RecordsOnlyWhatIsCreatedAndCommittedInsideIt) {
  MTL::CommandBuffer* created_before = fill(queue_, 4);
  ASSERT_EQ(start(), std::nullopt);
  run(created_before);
  run(fill(queue_, 8));
  MTL::CommandBuffer* committed_after = fill(queue_, 12);
  manager_->stopCapture();
  run(committed_after);
  EXPECT_EQ(trace(), "command buffer\n  fill 8 bytes\n");
}

TEST_F(Capture, OfAQueueLeavesOutOtherQueues) {
  ASSERT_EQ(start(), std::nullopt);
  run(fill(make_queue(), 4));
  manager_->stopCapture();
  EXPECT_EQ(trace(), "");
}

TEST_F(Capture, OfADeviceRecordsAnyOfItsQueues) {
  descriptor_->setCaptureObject(device());
  ASSERT_EQ(start(), std::nullopt);
  run(fill(make_queue(), 4));
  manager_->stopCapture();
  EXPECT_EQ(trace(), "command buffer\n  fill 4 bytes\n");
}

/// The variables are read once, so each check is a new process.
class Variables : public ::testing::Test {
 protected:
  Variables() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  template <class T>
  [[noreturn]] static void exit_zero_if_sets(const char* variable, const char* text, T Settings::* setting,
                                             std::type_identity_t<T> expected) {
    ::setenv(variable, text, 1);
    std::exit(settings().*setting == expected ? 0 : 1);
  }
};

TEST_F(Variables, GiveTheFirstSettings) {
  const ExitedWithCode is_set(0);
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_POSE", "discrete-mac", &Settings::pose, Pose::discrete_mac), is_set,
              "");
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_POSE", "ios", &Settings::pose, Pose::ios), is_set, "");
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_IGNORE", "fence", &Settings::ignored, IgnoredCall::fence), is_set, "");
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_SEED", "7", &Settings::seed, 7), is_set, "");
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_THREAD_LIMIT", "1024", &Settings::thread_limit, 1024), is_set, "");
  EXPECT_EXIT(exit_zero_if_sets("MTL_CAPTURE_ENABLED", "1", &Settings::capture_allowed, true), is_set, "");
  EXPECT_EXIT(exit_zero_if_sets("MTL_CAPTURE_ENABLED", "0", &Settings::capture_allowed, false), is_set, "");
}

TEST_F(Variables, WithABadValueEndTheProcess) {
  const ExitedWithCode is_refused(2);
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_POSE", "tv", &Settings::pose, {}), is_refused, "must be one of");
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_SEED", "7x", &Settings::seed, 7), is_refused, "must be a number");
  EXPECT_EXIT(exit_zero_if_sets("METAL_EMULATOR_THREAD_LIMIT", "1025", &Settings::thread_limit, 1025), is_refused,
              "from 0 to 1024");
}

}  // namespace
}  // namespace anymetal::metal_emulator::rules
