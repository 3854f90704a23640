// That bundles need no compiler is tested with child processes, in tests/python/test_bundles.py.
#include <numeric>

#include "anymetal/anymetal.h"
#include "backend/cuda/nvrtc.h"
#include "bundle/index.h"
#include "support/each_device.h"
#include "support/scratch_folder.h"

namespace anymetal::testing {
namespace {

using Words = std::vector<std::uint32_t>;

constexpr std::string_view source = R"(
#include <metal_stdlib>
using namespace metal;
constant uint scale [[function_constant(0)]];
constant bool flip [[function_constant(1)]];

kernel void scaled(device uint* out) { *out = is_function_constant_defined(flip) && flip ? ~scale : scale; }

kernel void gather(device uint* out, constant uint& a, constant uint* list, const device uint& b,
                   uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]]) {
  const uint i = (at.z * size.y + at.y) * size.x + at.x;
  out[i] = a + list[i % 3] + b + i;
}

kernel void reduce(device float* out, uint i [[thread_index_in_threadgroup]]) {
  threadgroup half sums[2];
  sums[i / 32] = half(simd_sum(floor(fma(float(i), 0.5f, 0.25f))));
  threadgroup_barrier(mem_flags::mem_threadgroup);
  if (i == 0) *out = sums[0] + sums[1];
}
)";

Module from_contents(const bundle::Contents& contents) {
  const std::string file = bundle::serialize(contents);
  return Module::from_bundle(std::as_bytes(std::span(file)));
}

bundle::Contents contents_of(const std::vector<std::byte>& bytes) {
  return bundle::parse({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, "test");
}

class Bundles : public EachDevice {
 protected:
  std::vector<std::byte> compile(const std::vector<Specialization>& kernels) const {
    return Module(source).to_bundle({.targets = {device().info().architecture}, .kernels = kernels});
  }

  Library load(const std::vector<Specialization>& kernels) const {
    return device().library(Module::from_bundle(compile(kernels)));
  }

  template <class T = std::uint32_t>
  T run(const Pipeline& pipeline, int threads = 1) const {
    const Buffer out = device().upload(std::vector<T>(1));
    device().stream().dispatch(pipeline, {out}, {.threads = {threads}});
    return download<T>(out)[0];
  }
};
ANYMETAL_ON_EACH_DEVICE(Bundles);

TEST_P(Bundles, EachSetOfConstantsHasItsOwnCode) {
  const Library library =
      load({{"scaled", {{"scale", 3}}}, {"scaled", {{"scale", 4}}}, {"scaled", {{"scale", 4}, {"flip", true}}}});
  library.preload();
  EXPECT_EQ(run(library.pipeline("scaled", {{"scale", 3}})), 3);
  EXPECT_EQ(run(library.pipeline("scaled", {{0, 4}})), 4);
  EXPECT_EQ(run(library.pipeline("scaled", {{"flip", true}, {"scale", 4}})), ~4U);

  const auto asking_for = [&](const Constants& constants) { return [=] { library.pipeline("scaled", constants); }; };
  EXPECT_THAT(asking_for({{"scale", 5}}),
              fails_with<ArgumentError>("constants {scale=5}", "{scale=3}", "{scale=4, flip=true}"));
  EXPECT_THAT(asking_for({{"scale", 3}, {"flip", true}}), fails_with<ArgumentError>("{scale=3, flip=true}"));
  EXPECT_THAT(asking_for({}), fails_with<ArgumentError>("constants {}"));
  EXPECT_THAT([&] { library.pipeline("reduce"); }, fails_with<ArgumentError>("no kernel 'reduce'; it has scaled"));
}

TEST_P(Bundles, ConstantsThatAKernelDoesNotUseMayDiffer) {
  const Library library = load({{"reduce", {{"scale", 1}}}});
  EXPECT_EQ(run<float>(library.pipeline("reduce"), 64), 992);
  EXPECT_EQ(run<float>(library.pipeline("reduce", {{"scale", 2}}), 64), 992);
}

TEST_P(Bundles, TwoOfOneNameAreNotConfused) {
  for (const int value : {1, 2}) {
    const Module module("kernel void k(device uint* out) { *out = " + std::to_string(value) + "; }");
    const Module bundle = Module::from_bundle(module.to_bundle({.targets = {device().info().architecture}}));
    EXPECT_EQ(run(device().library(bundle).pipeline("k")), value);
  }
}

TEST_P(Bundles, APipelineHasTheLimitsThatItHasFromSource) {
  const Pipeline bundled = load({{"reduce"}}).pipeline("reduce");
  const Pipeline compiled = device().library(source).pipeline("reduce");
  EXPECT_EQ(bundled.max_threads_per_group(), compiled.max_threads_per_group());
  EXPECT_EQ(bundled.static_threadgroup_memory(), compiled.static_threadgroup_memory());
  EXPECT_EQ(bundled.max_threadgroup_memory(), compiled.max_threadgroup_memory());
}

TEST_P(Bundles, EveryPatternOfValuesAndBuffersRunsOnEveryGrid) {
  const Pipeline gather = load({{"gather"}}).pipeline("gather");
  const std::uint64_t compiles = device().counters().at("compiles");
  const Words list{10, 20, 30};
  Value::List long_list(1000, 0);
  std::ranges::copy(list, long_list.begin());

  for (const Extent threads : {Extent(70, 3, 2), Extent(1, 70000)}) {
    for (unsigned by_value = 0; by_value < 8; ++by_value) {
      const auto pass = [&](unsigned bit, const Value& value, const Words& words) {
        return (by_value >> bit & 1U) != 0 ? Argument(value) : Argument(device().upload(words));
      };
      Words expected(threads[0] * threads[1] * threads[2]);
      for (std::uint32_t i = 0; i < expected.size(); ++i) expected[i] = 100 + list[i % 3] + 2000 + i;
      const Buffer out = device().upload(Words(expected.size()));
      device().stream().dispatch(gather, {out, pass(0, 100, {100}), pass(1, long_list, list), pass(2, 2000, {2000})},
                                 {.threads = threads, .group_size = {32}});
      ASSERT_EQ(download<std::uint32_t>(out), expected) << "by value: " << by_value;
    }
  }
  EXPECT_EQ(device().counters().at("compiles"), compiles);
}

TEST_P(Bundles, CodeThatCannotRunHereIsRefusedWithTheReason) {
  const bundle::Contents good = contents_of(compile({{"reduce"}}));
  const auto loading_with = [&](const std::function<void(bundle::Target&)>& change) {
    bundle::Contents contents = good;
    for (bundle::Entry& entry : contents.entries) change(entry.code.target);
    return [this, module = from_contents(contents)] { device().library(module).pipeline("reduce"); };
  };
  EXPECT_THAT(loading_with([](bundle::Target& target) { target.abi = 77; }),
              fails_with<FormatError>("kernel 'reduce'", "kernel ABI 77"));
  EXPECT_THAT(loading_with([](bundle::Target& target) { target.platform = "riscv64-plan9"; }),
              fails_with<FormatError>(device().info().name, "is for riscv64-plan9"));
  if (GetParam() == "cpu") {
    EXPECT_THAT(loading_with([](bundle::Target& target) { target.features.emplace_back("avx4096"); }),
                fails_with<FormatError>("this CPU lacks", "avx4096"));
  } else if (GetParam() == "cuda") {
    EXPECT_THAT(loading_with([](bundle::Target& target) { target.name = "sm_50"; }),
                fails_with<FormatError>(device().info().architecture, "sm_50"));
  }
}

TEST(CpuBundles, TheBestCodeThatTheProcessorCanRunIsChosen) {
  const auto answering = [](int value, const std::string& target) {
    const Module module("kernel void k(device uint* out) { *out = " + std::to_string(value) + "; }");
    return contents_of(module.to_bundle({.targets = {target}}));
  };
  const Device device = Device::open("cpu");
  const auto answer_of = [&](const bundle::Contents& contents) {
    Words out{0};
    const Buffer buffer = device.upload(out);
    device.stream().dispatch(device.library(from_contents(contents)).pipeline("k"), {buffer}, {.threads = {1}});
    device.stream().download(buffer, out);
    return out[0];
  };
  bundle::Contents contents = answering(1, "cpu");
  contents.entries.resize(1);
  EXPECT_THAT(contents.entries[0].code.target.features, ::testing::IsEmpty());
  const bundle::Entry native = answering(2, "cpu:native").entries.at(0);
  if (native.code.target.features.empty()) GTEST_SKIP() << "this processor has only the lowest level";

  contents.entries.push_back(native);
  EXPECT_EQ(answer_of(contents), 2);
  contents.entries.back().code.target.features.emplace_back("avx4096");
  EXPECT_EQ(answer_of(contents), 1);
}

TEST(CpuBundles, ThePortableBuildIsRightByItself) {
  bundle::Contents contents = contents_of(Module(source).to_bundle({.kernels = {{"reduce"}}}));
  contents.entries.resize(1);
  const Device device = Device::open("cpu");
  std::vector<float> out{0};
  const Buffer buffer = device.upload(out);
  device.stream().dispatch(device.library(from_contents(contents)).pipeline("reduce"), {buffer}, {.threads = {64}});
  device.stream().download(buffer, out);
  EXPECT_EQ(out[0], 992);
}

TEST(CudaBundles, AreWrittenWithNoGpuAndRefusedByTheCpu) {
  try {
    cuda::require_nvrtc();
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const Module module = Module::from_bundle(
      Module(source).to_bundle({.targets = {"sm_90"}, .kernels = {{"gather"}, {"reduce"}}}), "gpu.amlib");
  ASSERT_EQ(module.bundle_entries().size(), 2);
  EXPECT_EQ(module.bundle_entries()[0].target, "sm_90");
  EXPECT_THAT(module.bundle_entries()[0].compiler, ::testing::StartsWith("NVRTC "));
  EXPECT_THAT([&] { Device::open("cpu").library(module).pipeline("gather"); },
              fails_with<FormatError>("gpu.amlib has no code for kernel 'gather' that cpu", "it has sm_90"));
}

TEST(WritingBundles, BadRequestsAreExplainedAndLeaveNoFile) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path() / "out.amlib";
  const Module module(source);
  const auto writing = [&](const BundleOptions& options) { return [=] { module.write_bundle(path, options); }; };
  EXPECT_THAT(writing({.targets = {}}), fails_with<ArgumentError>("at least one target"));
  EXPECT_THAT(writing({.targets = {"tpu"}, .kernels = {{"reduce"}}}), fails_with<ArgumentError>("no target 'tpu'"));
  EXPECT_THAT(writing({.targets = {"cpu:z80"}, .kernels = {{"reduce"}}}), fails_with<ArgumentError>("cpu:native"));
  EXPECT_THAT(writing({.kernels = {{"scaled"}, {"absent"}}}),
              fails_with<ArgumentError>("2 of 2", "function constant 'scale'", "no kernel 'absent'"));
  EXPECT_THAT([&] { module.write_bundle(folder.path()); }, fails_with<ArgumentError>("not a regular file"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));

  module.write_bundle(path, {.kernels = {{"reduce"}}});
  EXPECT_THAT([&] { Module::from_file(path).to_bundle(); }, fails_with<ArgumentError>("no source"));
  EXPECT_THAT([&] { Module::from_file(path, {.fast_math = true}); }, fails_with<ArgumentError>("is a bundle"));
}

}  // namespace
}  // namespace anymetal::testing
