#include <unistd.h>

#include <filesystem>
#include <thread>

#include "runtime/kernels.h"
#include "support/disk_cache.h"
#include "support/each_device.h"
#include "support/files.h"

namespace anymetal::testing {
namespace {

namespace fs = std::filesystem;

class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::temp_directory_path() / "anymetal test XXXXXX") {
    std::string pattern = path_.string();
    path_ = ::mkdtemp(pattern.data());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

class Caches : public EachDevice {
 protected:
  ScratchFolder folder;
};
ANYMETAL_ON_EACH_DEVICE(Caches);

std::uint32_t run_once(const Pipeline& pipeline) {
  Words result{0};
  const Buffer buffer = pipeline.device().upload(result);
  pipeline.device().stream().dispatch(pipeline, {buffer}, {.threads = {1}});
  pipeline.device().stream().download(buffer, result);
  return result[0];
}

TEST_P(Caches, KernelsOfOneNameDifferByWhateverChangesTheirCode) {
  constexpr std::string_view source = R"(
    #include "value.h"
    constant uint extra [[function_constant(0)]];
    kernel void k(device uint* x) { x[0] = FROM_HEADER + FROM_DEFINE + extra; })";
  const auto result = [&](int header, int define, int constant) {
    write_file(folder.path() / "value.h", "#define FROM_HEADER " + std::to_string(header));
    const SourceOptions options{.include_dirs = {folder.path()}, .defines = {{"FROM_DEFINE", std::to_string(define)}}};
    return run_once(device().library(source, options).pipeline("k", {{0, constant}}));
  };
  EXPECT_EQ(result(100, 10, 1), 111);
  EXPECT_EQ(result(200, 10, 1), 211);
  EXPECT_EQ(result(200, 20, 1), 221);
  EXPECT_EQ(result(200, 20, 2), 222);
}

TEST_P(Caches, ManyThreadsShareOneCompileAndAnotherDeviceFindsItOnDisk) {
  constexpr std::string_view source = "kernel void k(device uint* x) { x[0] = 5; }";
  const Device cold = Device::open(GetParam(), {.cache_dir = folder.path()});
  std::atomic<std::uint32_t> total = 0;
  std::vector<std::thread> threads(16);
  for (std::thread& thread : threads)
    thread = std::thread([&] { total += run_once(cold.library(source).pipeline("k")); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(total, 16 * 5);
  EXPECT_EQ(cold.counters().at("compiles"), 1);
  EXPECT_EQ(cold.counters().at("memory_cache_hits"), 15);

  const Device warm = Device::open(GetParam(), {.cache_dir = folder.path(), .memory_limit = 1 << 30});
  EXPECT_EQ(run_once(warm.library(source).pipeline("k")), 5);
  EXPECT_EQ(warm.counters().at("compiles"), 0);
  EXPECT_GE(warm.counters().at("disk_cache_hits"), 1);
}

TEST(DiskCacheTest, ADamagedOrForeignEntryIsRebuilt) {
  const ScratchFolder folder;
  DiskCache cache(folder.path());
  const Digest key = Digest().add("key");
  const fs::path entry = folder.path() / key.hex();
  const auto fetch = [&] { return cache.get_or_build(key, [] { return "contents"; }); };
  const std::vector<std::function<void()>> damages{
      [&] { fs::resize_file(entry, 0); },
      [&] { fs::resize_file(entry, fs::file_size(entry) - 1); },
      [&] { write_file(entry, read_file(entry).substr(0, 32) + "Contents"); },
      [&] { fs::permissions(entry, fs::perms::others_write, fs::perm_options::add); },
  };
  fetch();
  for (const auto& damage : damages) {
    const std::uint64_t builds = cache.builds();
    damage();
    EXPECT_EQ(fetch(), "contents");
    EXPECT_EQ(fetch(), "contents");
    EXPECT_EQ(cache.builds(), builds + 1);
  }
}

TEST(DiskCacheTest, AFolderThatCannotBeMadeOnlyCostsTime) {
  const ScratchFolder folder;
  write_file(folder.path() / "file", "");
  DiskCache cache(folder.path() / "file" / "cache");
  EXPECT_EQ(cache.get_or_build(Digest(), [] { return "built"; }), "built");
}

}  // namespace
}  // namespace anymetal::testing
