#include <numeric>

#include "anymetal/anymetal.h"
#include "support/each_device.h"
#include "support/files.h"
#include "support/scratch_folder.h"

namespace anymetal::testing {
namespace {

using Words = std::vector<std::uint32_t>;

class Libraries : public EachDevice {
 protected:
  /// A device that has compiled nothing yet.
  Device cold_device() const { return Device::open(GetParam(), {.cache_dir = folder.path()}); }

  ScratchFolder folder;
};
ANYMETAL_ON_EACH_DEVICE(Libraries);

TEST_P(Libraries, AFileFindsIncludesBesideTheIncluderAndThenInTheFolders) {
  std::filesystem::create_directories(folder.path() / "parts");
  std::filesystem::create_directories(folder.path() / "system");
  write_file(folder.path() / "main.metal",
             "#include \"parts/a.h\"\n#include <b.h>\nkernel void k(device uint* x) { x[0] = NEAR; x[1] = FAR; }");
  write_file(folder.path() / "parts/a.h", "#include \"b.h\"");
  write_file(folder.path() / "parts/b.h", "#define NEAR 1");
  write_file(folder.path() / "system/b.h", "#define FAR 2");
  EXPECT_THAT([&] { Module::from_file(folder.path() / "main.metal"); },
              fails_with<CompileError>("main.metal:2", "b.h"));

  const Module module = Module::from_file(folder.path() / "main.metal", {.include_dirs = {folder.path() / "system"}});
  const Buffer out = device().upload(Words(2));
  device().stream().dispatch(device().library(module).pipeline("k"), {out}, {.threads = {1}});
  EXPECT_EQ(download<std::uint32_t>(out), (Words{1, 2}));
}

TEST_P(Libraries, APipelineTellsLimitsThatADispatchCanReach) {
  const Library library = device().library(R"(
    #include <metal_stdlib>
    using namespace metal;
    kernel void plain(device uint* out) { *out = 1; }
    kernel void tiled(device uint* out, constant uint& last, threadgroup uint* extra,
                      uint i [[thread_index_in_threadgroup]], uint width [[threads_per_simdgroup]]) {
      threadgroup uint tile[1024];
      tile[i] = i;
      if (i == 0) extra[last] = width;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      out[i] = tile[i ^ 1] + extra[last];
    })");
  const Pipeline plain = library.pipeline("plain");
  EXPECT_EQ(plain.static_threadgroup_memory(), 0);
  EXPECT_EQ(plain.max_threadgroup_memory(), device().info().max_threadgroup_memory);

  const Pipeline tiled = library.pipeline("tiled");
  const std::size_t left = tiled.max_threadgroup_memory();
  const std::uint32_t threads = tiled.max_threads_per_group();
  EXPECT_EQ(tiled.static_threadgroup_memory(), 4096);
  EXPECT_EQ(left, device().info().max_threadgroup_memory - 4096);

  const Buffer out = device().upload(Words(threads));
  const auto dispatch = [&](std::uint32_t size, std::size_t bytes) {
    device().stream().dispatch(tiled, {out, left / 4 - 1},
                               {.groups = {1}, .group_size = {size}, .threadgroup_memory = {{0, bytes}}});
  };
  dispatch(threads, left);
  const Words result = download<std::uint32_t>(out);
  for (std::uint32_t i = 0; i < threads; ++i) ASSERT_EQ(result[i], (i ^ 1) + tiled.simd_width());
  EXPECT_THAT([&] { dispatch(threads + 1, left); }, fails_with<ArgumentError>(std::to_string(threads)));
  EXPECT_THAT([&] { dispatch(threads, left + 1); }, fails_with<ArgumentError>(std::to_string(left)));
}

TEST_P(Libraries, PreloadingLeavesNothingToCompile) {
  const Device cold = cold_device();
  const Library library = cold.library(R"(
    constant uint n [[function_constant(0)]];
    kernel void a(device uint* x) { *x = 1; }
    kernel void b(device uint* x) { *x = is_function_constant_defined(n) ? n : 2; })");
  library.preload();
  EXPECT_EQ(cold.counters().at("compiles"), 2);
  library.preload({{"a"}, {"b", {{"n", 3}}}, {"b", {{0, 3}}}});
  EXPECT_EQ(cold.counters().at("compiles"), 3);

  const std::uint64_t hits = cold.counters().at("memory_cache_hits");
  library.pipeline("b");
  library.pipeline("b", {{"n", 3}});
  EXPECT_EQ(cold.counters().at("memory_cache_hits"), hits + 2);
}

TEST_P(Libraries, PreloadingReportsEveryFailureAndKeepsTheRest) {
  if (GetParam() == "metal") GTEST_SKIP() << "Apple's compiler refuses a whole source for one kernel's fault";
  const Device cold = cold_device();
  const Library library = cold.library(
      "constant uint n [[function_constant(0)]];\n"
      "kernel void first(device uint* x) { *x = missing_one; }\n"
      "kernel void good(device uint* x) { *x = 1; }\n"
      "kernel void second(device uint* x) { *x = missing_two; }\n"
      "kernel void unset(device uint* x) { *x = n; }\n");
  EXPECT_THAT([&] { library.preload(); },
              fails_with<CompileError>("3 of 4 kernels failed", "<source>:2", "missing_one", "<source>:4",
                                       "missing_two", "function constant 'n'"));
  EXPECT_EQ(cold.counters().at("compiles"), 1);
  library.pipeline("good");
  EXPECT_EQ(cold.counters().at("memory_cache_hits"), 1);

  const std::vector<Specialization> unknown{{"good"}, {"absent"}};
  EXPECT_THAT([&] { library.preload(unknown); }, fails_with<ArgumentError>("no kernel 'absent'"));
}

}  // namespace
}  // namespace anymetal::testing
