// On CUDA the blocks of an indirect dispatch loop over the groups, so threads that return do not exit. Each case has
// more groups than a GPU holds at once.
#include <bit>

#include "msl/kernel_test.h"

namespace anymetal::testing {
namespace {

using Words = std::vector<std::uint32_t>;

class IndirectKernels : public KernelTest {
 protected:
  static constexpr std::uint32_t many_groups = 9001;

  /// A bundle has the indirect variants.
  void compile_without_device(const Module& module, const std::string& name,
                              const Constants& constants) const override {
    EXPECT_FALSE(module.to_bundle({.targets = {target()}, .kernels = {{name, constants}}}).empty());
  }

  /// `body` sees `out`, which is this thread's word; its `group` and that group's `size`; and its `index` and `lane`.
  void expect_words(const std::string& body,
                    std::uint32_t (*expected)(std::uint32_t group, std::uint32_t index, std::uint32_t size)) {
    if (!load("uint active() { return uint(ulong(simd_active_threads_mask())); }\n"
              "kernel void k(device uint* all, uint id [[thread_position_in_grid]],"
              "    uint group [[threadgroup_position_in_grid]], uint size [[threads_per_threadgroup]],"
              "    uint index [[thread_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]]) {\n"
              "  device uint& out = all[id];\n" +
              body + "}")) {
      return;
    }
    for (const std::uint32_t size : {1, 20, 64, 77, 1024}) {
      const std::uint32_t groups = size == 1024 ? 601 : many_groups;
      const Words out = run<std::uint32_t>(std::size_t{groups} * size, indirect(groups, size));
      for (std::uint32_t id = 0; id < out.size(); ++id) {
        ASSERT_EQ(out[id], expected(id / size, id % size, size))
            << "group " << id / size << " of size " << size << ", thread " << id % size;
      }
    }
  }
};
ANYMETAL_ON_EACH_DEVICE(IndirectKernels);

/// The lanes in the SIMD group of thread `index` for whose index `is_active` holds.
template <class Predicate>
std::uint32_t mask_of(std::uint32_t index, std::uint32_t size, Predicate is_active) {
  std::uint32_t mask = 0;
  for (std::uint32_t other = index / 32 * 32; other < std::min(size, index / 32 * 32 + 32); ++other) {
    if (is_active(other)) mask |= 1U << other % 32;
  }
  return mask;
}

TEST_P(IndirectKernels, EveryGroupOfAThreeDimensionalGridRunsOnce) {
  if (!load(R"(
      kernel void k(device atomic_uint* out, uint3 at [[thread_position_in_grid]], uint3 size [[threads_per_grid]],
                    uint3 groups [[threadgroups_per_grid]]) {
        const uint i = (at.z * size.y + at.y) * size.x + at.x;
        atomic_fetch_add_explicit(out + i, i + groups.x + 2 * groups.y + 3 * groups.z, memory_order_relaxed);
      })")) {
    return;
  }
  for (const Words& counts : {Words{1, 1, 1}, Words{37, 19, 23}, Words{1, 70000, 1}, Words{2, 1, 9001}, Words{0, 5, 5},
                              Words{5, 0, 5}, Words{~0U, ~0U, 0}}) {
    const std::uint32_t threads = counts[0] * counts[1] * counts[2] * 6;
    Words expected(threads + 64);
    for (std::uint32_t i = 0; i < threads; ++i) expected[i] = i + counts[0] + 2 * counts[1] + 3 * counts[2];
    const Launch launch{.indirect = device().upload(counts), .group_size = {3, 1, 2}};
    ASSERT_EQ(run<std::uint32_t>(expected.size(), launch), expected) << ::testing::PrintToString(counts);
  }
}

TEST_P(IndirectKernels, AGroupDoesNotOverwriteThreadgroupMemoryThatTheLastStillReads) {
  expect_words(R"(
      threadgroup uint tile[1024];
      tile[index] = group + index;
      threadgroup_barrier(mem_flags::mem_threadgroup);
      if (index < size / 2) return;
      for (uint i = 0; i < 20; ++i) out += tile[i % size];)",
               [](std::uint32_t group, std::uint32_t index, std::uint32_t size) {
                 std::uint32_t sum = 0;
                 for (std::uint32_t i = 0; i < 20 && index >= size / 2; ++i) sum += group + i % size;
                 return sum;
               });
}

TEST_P(IndirectKernels, ThreadsThatReturnEarlyDoNotPairWithLaterBarriers) {
  expect_words(R"(
      threadgroup uint word;
      for (uint round = 0; round < group % 4; ++round) {
        if (index > 0 && (index + group) % 5 == round) return;
        if (index == 0) word = group + round;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        out += word;
        threadgroup_barrier(mem_flags::mem_threadgroup);
      })",
               [](std::uint32_t group, std::uint32_t index, std::uint32_t /*size*/) {
                 std::uint32_t sum = 0;
                 for (std::uint32_t round = 0; round < group % 4; ++round) {
                   if (index > 0 && (index + group) % 5 == round) break;
                   sum += group + round;
                 }
                 return sum;
               });
}

TEST_P(IndirectKernels, LanesThatReturnedAreActiveAgainInTheNextGroup) {
  expect_words("if ((index + group) % 3 == 0) return; out = active() + simd_sum(1u);",
               [](std::uint32_t group, std::uint32_t index, std::uint32_t size) {
                 const auto stays = [&](std::uint32_t i) { return (i + group) % 3 != 0; };
                 const std::uint32_t mask = mask_of(index, size, stays);
                 return stays(index) ? mask + static_cast<std::uint32_t>(std::popcount(mask)) : 0;
               });
}

TEST_P(IndirectKernels, LanesReturnFromNestedScopesThatOthersNeverEntered) {
  expect_words(R"(
      if (lane % 2) {
        for (uint i = 0; i < 3; ++i) {
          if (lane % 8 == 1) continue;
          switch ((index + group + i) % 11) { case 0: return; case 1: simd_sum(1); break; default: break; }
          simd_max(i);
        }
      }
      out = active();)",
               [](std::uint32_t group, std::uint32_t index, std::uint32_t size) {
                 const auto stays = [&](std::uint32_t i) {
                   return i % 2 == 0 || i % 8 == 1 || (i + group + 2) % 11 > 2;
                 };
                 return stays(index) ? mask_of(index, size, stays) : 0;
               });
}

TEST_P(IndirectKernels, LanesReturnWhileTheRestOfTheirScopeMeetsABarrier) {
  expect_words(R"(
      for (uint i = 0; i < 3; ++i) {
        if ((index + group) % 7 == i) {
          return;
        } else {
          threadgroup_barrier(mem_flags::mem_threadgroup);
          simd_sum(1);
        }
      }
      threadgroup_barrier(mem_flags::mem_threadgroup);
      out = active();)",
               [](std::uint32_t group, std::uint32_t index, std::uint32_t size) {
                 const auto stays = [&](std::uint32_t i) { return (i + group) % 7 >= 3; };
                 return stays(index) ? mask_of(index, size, stays) : 0;
               });
}

TEST_P(IndirectKernels, ABundleServesValuesAndBuffersEagerlyAndWhenRecorded) {
  const std::string source = R"(
      kernel void k(device uint* out, constant uint& add, threadgroup uint* tile, uint id [[thread_position_in_grid]],
                    uint index [[thread_index_in_threadgroup]]) {
        tile[index] = id;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        out[id] = tile[index ^ 1] + add;
      })";
  if (!load(source)) return;
  const Module bundle =
      Module::from_bundle(Module(prelude + source).to_bundle({.targets = {device().info().architecture}}));
  const Pipeline pipeline = device().library(bundle).pipeline("k");
  const Launch launch{
      .indirect = device().upload(Words{many_groups, 1, 1}), .group_size = {6}, .threadgroup_memory = {{0, 24}}};
  Words expected(std::size_t{many_groups} * 6);
  for (std::uint32_t id = 0; id < expected.size(); ++id) expected[id] = (id ^ 1) + 7;

  const std::uint64_t compiles = device().counters().at("compiles");
  for (const Argument& add : {Argument(7), Argument(device().upload(Words{7}))}) {
    Words result(expected.size());
    const Buffer eager = device().upload(result);
    const Buffer recorded = device().upload(result);
    device().stream().dispatch(pipeline, {eager, add}, launch);
    const CommandBuffer commands(device());
    commands.dispatch(pipeline, {recorded, add}, launch);
    device().stream().submit(commands);
    for (const Buffer& out : {eager, recorded}) {
      device().stream().download(out, result);
      EXPECT_EQ(result, expected);
    }
  }
  EXPECT_EQ(device().counters().at("compiles"), compiles);
}

}  // namespace
}  // namespace anymetal::testing
