// What the backend asks of Metal, in each pose and mode.
#include <thread>

#include "backend/registry.h"
#include "metal/suites/emulated.h"
#include "runtime/device_state.h"
#include "runtime/options.h"

namespace anymetal::testing {
namespace {

using ::testing::HasSubstr;

class MetalBackend : public Emulated {
 protected:
  static void pose_as(emulator::Pose pose) {
    change_settings([&](auto& settings) { settings.pose = pose; });
  }
  static BackendInfo listed() { return list_backends().at(0); }
};

TEST_F(MetalBackend, IsTheBestDeviceAndCannotBeMistakenForAGpu) {
  const DeviceInfo info = open({}, "best").info();
  EXPECT_EQ(info.name, "metal:0");
  EXPECT_THAT(info.description, HasSubstr("emulator (not a GPU)"));
  EXPECT_EQ(info.max_threadgroup_memory, 32768);
  EXPECT_EQ(info.simd_width, 32);
}

TEST_F(MetalBackend, PutsADiscreteGpuFirst) {
  pose_as(emulator::Pose::discrete_mac);
  ASSERT_EQ(listed().devices.size(), 2);
  EXPECT_FALSE(open().allocate(4, Storage::Shared).properties().device_local);
  const Device integrated = open({}, "metal:1");
  EXPECT_TRUE(integrated.allocate(4, Storage::Shared).properties().device_local);
  EXPECT_THAT([] { open({}, "metal:2"); }, fails_with<DeviceError>("the last one is 'metal:1'"));

  const Buffer foreign = open().allocate(4);
  EXPECT_THAT([&] { integrated.import_native(foreign.export_native(), 4); }, fails_with<ArgumentError>("belongs to"));
}

TEST_F(MetalBackend, SaysWhyThereIsNoDevice) {
  change_settings([](auto& settings) { settings.gpu_too_old = true; });
  EXPECT_THAT(listed().unavailable_reason, HasSubstr("older than"));
  change_settings([](auto& settings) { settings.no_devices = true; });
  EXPECT_THAT([] { open(); }, fails_with<DeviceError>("lists no GPU"));
}

TEST_F(MetalBackend, GivesSharedForManagedOnIos) {
  pose_as(emulator::Pose::ios);
  const Device device = open({.storage = Storage::Managed});
  EXPECT_EQ(device.options().storage, Storage::Shared);
  EXPECT_EQ(device.allocate(4, Storage::Managed).storage(), Storage::Shared);
}

TEST_F(MetalBackend, TurnsFastMathOffInTheWayThatTheSystemKnows) {
  test_kernel(open(), "set");
  EXPECT_EQ(calls("setMathMode:"), 1);
  pose_as(emulator::Pose::discrete_mac);
  test_kernel(open(), "set");
  EXPECT_EQ(calls("setFastMathEnabled:"), 1);
}

TEST_F(MetalBackend, CompilesASourceOnceForAllItsKernels) {
  open().library(kernels_source).preload();
  EXPECT_EQ(calls("newLibraryWithSource:options:error:"), 1);
}

TEST_F(MetalBackend, RefusesParametersThatApplesCompilerSeesDifferently) {
  // Other reflection stands in for a macro that only Apple's compiler defines.
  const auto module = Module("kernel void k(device int* x [[buffer(1)]]) { *x = 1; }").parsed();
  KernelInfo misread = module->kernels().at(0);
  misread.buffers.at(0).index = 0;
  EXPECT_THAT([&] { open().state().backend().compiler().compile(module, misread, {}); },
              fails_with<CompileError>("<source>:1", "'x' at buffer index 1"));
}

TEST_F(MetalBackend, PutsBarriersOnlyBetweenDependentDispatches) {
  for (const DispatchMode mode : {DispatchMode::Serial, DispatchMode::Concurrent}) {
    const Device device = open({.dispatch = mode});
    const Buffer words = device.upload(Words{1, 0, 0, 0});
    const CommandBuffer commands(device);
    mix(commands, words.range(0, 4), words.range(4, 4));
    mix(commands, words.range(0, 4), words.range(8, 4), 1);
    mix(commands, words.range(8, 4), words.range(12, 4), 1);
    device.stream().submit(commands);
    EXPECT_EQ(download(words), (Words{1, 1, 2, 3}));
    EXPECT_EQ(calls("memoryBarrierWithScope:"), mode == DispatchMode::Concurrent ? 1 : 0);
  }
}

TEST_F(MetalBackend, LeavesEncodersToMetalsTrackingUntilMemoryIsImported) {
  const Device device = open({.storage = Storage::Shared, .hazards = Hazards::Buffers});
  const Buffer own = device.upload(Words{1, 0});
  const Buffer total = device.upload(Words{0});
  test_kernel(device, "mix_into");
  const Mapping mapping = own.map(MapAccess::Write, {.persistent = true});
  std::optional<emulator::Pause> pause(std::in_place);
  device.stream().copy(own.range(0, 4), own.range(4, 4));
  mix(device.stream(), own.range(0, 4), own.range(4, 4));
  device.stream().flush();
  EXPECT_EQ(calls("updateFence:"), 0);

  // Metal cannot tell that these are the same bytes.
  const Buffer alias = device.import_host(mapping.writable_bytes().data(), 8);
  mix(device.stream(), alias.range(4, 4), total);
  device.stream().fill(own, std::uint8_t{0});
  device.stream().flush();
  pause.reset();
  EXPECT_EQ(download(total), Words{32});
}

TEST_F(MetalBackend, RetainsReferencesOnlyWhenAsked) {
  download(open({.references = References::Unretained}).allocate(4));
  EXPECT_EQ(calls("commandBuffer"), 0);
  const std::uint64_t unretained = calls("commandBufferWithUnretainedReferences");
  download(open({.references = References::Retained}).allocate(4));
  EXPECT_GT(calls("commandBuffer"), 0);
  EXPECT_EQ(calls("commandBufferWithUnretainedReferences"), unretained);
}

TEST_F(MetalBackend, MirrorsAWholeMappingAndCopiesAPartialOne) {
  const Device device = open({.storage = Storage::Managed});
  const Buffer words = device.upload(Words{1, 2});
  words.map(MapAccess::ReadWrite).unmap();
  EXPECT_EQ(calls("synchronizeResource:"), 1);
  EXPECT_EQ(calls("didModifyRange:"), 1);

  // Both write the buffer at once.
  Mapping part = words.range(0, 4).map(MapAccess::ReadWrite);
  part.as<std::uint32_t>()[0] = 5;
  device.stream().fill(words.range(4, 4), 6U);
  device.synchronize();
  part.unmap();
  EXPECT_EQ(download(words), (Words{5, 6}));
  EXPECT_EQ(calls("didModifyRange:"), 1);
}

TEST_F(MetalBackend, HoldsLaunchesToThePipelinesOwnLimit) {
  change_settings([](auto& settings) { settings.thread_limit = 64; });
  const Device device = open();
  const Pipeline set = test_kernel(device, "set");
  const Buffer words = device.allocate(400);
  EXPECT_THAT([&] { device.stream().dispatch(set, {words, 1}, {.threads = {100}, .group_size = {65}}); },
              fails_with<ArgumentError>("at most 64"));
  device.stream().dispatch(set, {words, 1}, {.threads = {100}});
  EXPECT_EQ(download(words), Words(100, 1));
}

TEST_F(MetalBackend, ClearsTheThreadgroupMemoryOfAnEarlierKernel) {
  const Device device = open();
  const Library library = device.library(R"(
    kernel void given(device uint& x, threadgroup uint* tile [[threadgroup(3)]]) { tile[8191] = 1; x += tile[8191]; }
    kernel void own(device uint& x) { threadgroup uint tile[8192]; tile[x] = 2; x += tile[x]; })");
  const Buffer word = device.upload(Words{0});
  const CommandBuffer commands(device);
  commands.dispatch(library.pipeline("given"), {word}, {.threads = {1}, .threadgroup_memory = {{3, 32768}}});
  commands.dispatch(library.pipeline("own"), {word}, {.threads = {1}});
  device.stream().submit(commands);
  EXPECT_EQ(download(word), Words{3});
}

TEST_F(MetalBackend, RefusesConstantOffsetsThatAnAmdOrIntelGpuCannotRead) {
  const auto read_word = [](std::size_t index) {
    const Device device = open();
    Words host(65);
    host[index] = 7;
    const Buffer source = device.upload(host);
    const Buffer target = device.allocate(4);
    device.stream().dispatch(device.library("kernel void k(device uint& x, constant uint& y) { x = y; }").pipeline("k"),
                             {target, source.range(4 * index, 4)}, {.threads = {1}});
    return download(target);
  };
  EXPECT_EQ(read_word(1), Words{7});
  pose_as(emulator::Pose::discrete_mac);
  EXPECT_EQ(read_word(64), Words{7});
  EXPECT_THAT([&] { read_word(1); }, fails_with<DeviceError>("'y' is at offset 4", "multiple of 256"));
}

TEST_F(MetalBackend, OpsRefuseAPipelineWithNoRoomForASimdGroup) {
  change_settings([](auto& settings) { settings.thread_limit = 16; });
  const Tensor x = Tensor::zeros(open(), {64}, DType::Float32);
  EXPECT_THAT([&] { rms_norm(x, x, 1); }, fails_with<DeviceError>("'norm'", "32 threads", "gets 16"));
}

TEST_F(MetalBackend, RefusesMemoryThatMetalCannotGive) {
  change_settings([](auto& settings) { settings.max_buffer_length = 1 << 20; });
  const Device device = open();
  EXPECT_THROW(device.allocate((1 << 20) + 1), OutOfMemoryError);
  Words host(1 << 19);
  EXPECT_THAT([&] { device.import_host(host.data(), 4 * host.size()); }, fails_with<ArgumentError>("1048576 bytes"));
}

TEST_F(MetalBackend, LeavesNoObjectWhenADeviceIsDestroyed) {
  const std::map<std::string, std::size_t> before = emulator::live_objects();
  for (const References references : {References::Unretained, References::Retained}) {
    const DeviceOptions options = runtime::resolve_options({.references = references});
    runtime::DeviceState state(options,
                               [&](DiskCache& cache) { return backend::drivers()[0].open(0, options, cache); });
    // A thread's stream ends with it.
    std::jthread([device = Device(state)] {
      Words host{1, 2};
      const Buffer imported = device.import_host(host.data(), 8);
      for (const Storage storage : {Storage::Private, Storage::Shared, Storage::Managed}) {
        const Buffer words = device.allocate(8, storage);
        const Buffer alias = device.import_native(words.export_native(), 8);
        Stream(device).copy(imported, alias);
        const CommandBuffer commands(device);
        mix(commands, words.range(0, 4), words.range(4, 4));
        commands.fill(words.range(1, 2), std::uint16_t{0});
        device.stream().submit(commands);
        EXPECT_EQ(download(words), (Words{1, 63}));
        if (storage != Storage::Private) words.map(MapAccess::ReadWrite).unmap();
      }
      const std::string metallib = "MTLB" + std::string(kernels_source);
      device.library(Module::from_metallib(std::as_bytes(std::span(metallib)))).preload();
      EXPECT_THROW(device.library("kernel void k() { undeclared; }").pipeline("k"), CompileError);
    }).join();
    Device(state).synchronize();
    EXPECT_GT(emulator::live_objects()["MTLBuffer"], before.contains("MTLBuffer") ? before.at("MTLBuffer") : 0);
  }
  emulator::wait_until_idle();
  EXPECT_EQ(emulator::live_objects(), before);
}

}  // namespace
}  // namespace anymetal::testing
