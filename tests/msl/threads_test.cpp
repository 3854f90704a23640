#include <algorithm>
#include <array>
#include <bit>

#include "msl/checks.h"

namespace anymetal::testing {
namespace {

class Threads : public CheckTest {
 protected:
  void check_built_in_arguments(const std::string& statement) {
    if (!load(R"(
        kernel void k(device uint* out, uint3 id [[thread_position_in_grid]], uint3 grid [[threads_per_grid]],
                      ushort3 local [[thread_position_in_threadgroup]], ushort3 size [[threads_per_threadgroup]],
                      uint2 group [[threadgroup_position_in_grid]], uint groups [[threadgroups_per_grid]],
                      ushort index [[thread_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]],
                      uint simdgroup [[simdgroup_index_in_threadgroup]], uint simdgroups [[simdgroups_per_threadgroup]],
                      uint2 full [[dispatch_threads_per_threadgroup]], uint width [[threads_per_simdgroup]]) {)" +
              statement + R"(
          const uint all[] = {local.x, local.y, local.z, size.x, size.y, size.z, group.x, group.y,
                              groups, index, lane, simdgroup, simdgroups, full.y, width};
          for (uint i = 0; i < 15; ++i) out[((id.z * grid.y + id.y) * grid.x + id.x) * 15 + i] += all[i];
        })")) {
      return;
    }
    constexpr std::array<unsigned, 3> grid = {19, 7, 5};
    constexpr std::array<unsigned, 3> full = {8, 4, 3};
    constexpr unsigned count = grid[0] * grid[1] * grid[2];
    const auto out = run<unsigned>(std::size_t{count} * 15,
                                   {.threads = {grid[0], grid[1], grid[2]}, .group_size = {full[0], full[1], full[2]}});
    for (unsigned n = 0; n < count; ++n) {
      const std::array id = {n % grid[0], n / grid[0] % grid[1], n / grid[0] / grid[1]};
      std::array<unsigned, 3> local{};
      std::array<unsigned, 3> size{};
      for (std::size_t axis = 0; axis < 3; ++axis) {
        local[axis] = id[axis] % full[axis];
        size[axis] = std::min(full[axis], grid[axis] - (id[axis] - local[axis]));
      }
      const unsigned index = (local[2] * size[1] + local[1]) * size[0] + local[0];
      const std::vector<unsigned> expected = {local[0],
                                              local[1],
                                              local[2],
                                              size[0],
                                              size[1],
                                              size[2],
                                              id[0] / full[0],
                                              id[1] / full[1],
                                              (grid[0] + full[0] - 1) / full[0],
                                              index,
                                              index % 32,
                                              index / 32,
                                              (size[0] * size[1] * size[2] + 31) / 32,
                                              full[1],
                                              32};
      const auto first = out.begin() + std::ptrdiff_t{n} * 15;
      ASSERT_EQ(std::vector(first, first + 15), expected) << "thread " << n;
    }
  }
};

TEST_P(Threads, EdgeGroupsShrink) {
  check_built_in_arguments("");
}

TEST_P(Threads, EdgeGroupsRepackTheirLanes) {
  check_built_in_arguments("if (simd_prefix_exclusive_sum(1u) != lane) return;");
}

TEST_P(Threads, SimdgroupFunctions) {
  check("", R"(
      const uint n = id < 32 ? 32 : 13;
      CHECK(simd_sum(float2(lane, 1)) == float2(n * (n - 1) / 2, n));
      CHECK(simd_max(half(lane)) == n - 1 && simd_min(5 - int(lane)) == 6 - int(n));
      CHECK(simd_sum(1ul << 40) == ulong(n) << 40);
      CHECK(simd_product(lane < 3 ? 2.0f : 1.0f) == 8 && simd_or(1u << lane) == ~0u >> (32 - n));
      CHECK(simd_and(uchar(lane | 64)) == 64 && simd_xor(ushort(1)) == n % 2);
      CHECK(simd_prefix_inclusive_sum(lane) == lane * (lane + 1) / 2 && simd_prefix_exclusive_sum(1.0h) == lane);
      CHECK(simd_prefix_exclusive_product(2u) == 1u << lane);
      CHECK(simd_prefix_inclusive_product(-1) == (lane % 2 ? 1 : -1));
      CHECK(simd_broadcast(float3(lane), 7) == 7.0f && simd_broadcast_first(id) == id - lane);
      CHECK(simd_shuffle(lane, n - 1 - lane) == n - 1 - lane);
      CHECK(simd_shuffle_up(lane, 3) == (lane < 3 ? lane : lane - 3));
      CHECK(simd_is_first() == (lane == 0) && simd_any(lane == 20) == (n == 32) && simd_all(lane < 13) == (n == 13));
      CHECK(ulong(simd_ballot(lane < 5)) == 31);
      if (n == 32) {
        CHECK(simd_shuffle_down(lane, 3) == (lane > 28 ? lane : lane + 3) && simd_shuffle_xor(lane, 5) == (lane ^ 5));
        CHECK(simd_shuffle_rotate_up(lane, 3) == (lane + 29) % 32);
        CHECK(simd_shuffle_rotate_down(lane, 3) == (lane + 3) % 32);
        CHECK(simd_shuffle_and_fill_down(lane, lane + 32, 3) == lane + 3);
        CHECK(simd_shuffle_and_fill_up(lane + 8, lane, 3, 8) == lane + 5);
      })",
        45);
}

TEST_P(Threads, BarriersOrderThreadgroupMemory) {
  if (!load(R"(
      kernel void k(device uint* out, threadgroup uint* sums [[threadgroup(2)]], threadgroup ushort* mirror,
                    uint id [[thread_position_in_grid]], uint local [[thread_index_in_threadgroup]],
                    uint group [[threadgroup_position_in_grid]]) {
        threadgroup uint __attribute__((aligned(64))) values[1024];
        if (local >= 1000) return;
        values[local] = id;
        mirror[local] = local;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        sums[local] = values[mirror[999 - local]];
        for (uint step = 512; step > 0; step /= 2) {
          threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
          if (local < step && local + step < 1000) sums[local] += sums[local + step];
        }
        if (local == 0) out[group] = sums[0];
      })")) {
    return;
  }
  const auto out =
      run<unsigned>(9, {.groups = {9}, .group_size = {1024}, .threadgroup_memory = {{2, 4000}, {0, 2000}}});
  for (unsigned group = 0; group < 9; ++group) EXPECT_EQ(out[group], group * 1024 * 1000 + 999 * 1000 / 2);
}

TEST_P(Threads, Atomics) {
  if (!load(R"(
      kernel void k(device atomic_int* out, uint id [[thread_position_in_grid]],
                    uint local [[thread_index_in_threadgroup]]) {
        constexpr memory_order relaxed = memory_order_relaxed;
        threadgroup atomic_uint count;
        if (local == 0) atomic_store_explicit(&count, 0, relaxed);
        threadgroup_barrier(mem_flags::mem_threadgroup);
        atomic_fetch_add_explicit(&count, 1, relaxed);
        threadgroup_barrier(mem_flags::mem_threadgroup);
        if (local == 0) atomic_fetch_sub_explicit(out, atomic_load_explicit(&count, relaxed), relaxed);
        atomic_fetch_min_explicit(out + 1, -int(id), relaxed);
        atomic_fetch_max_explicit((device atomic_uint*)out + 2, ~id, relaxed);
        atomic_fetch_or_explicit(out + 3, 1 << id % 20, relaxed);
        atomic_fetch_add_explicit((device atomic_float*)out + 4, 0.5f, relaxed);
        int seen = 0;
        if (local == 0) while (!atomic_compare_exchange_weak_explicit(out + 5, &seen, seen + 3, relaxed, relaxed)) {}
        if (atomic_exchange_explicit(out + 6, 1, relaxed) == 0) atomic_fetch_xor_explicit(out + 7, 5, relaxed);
      })")) {
    return;
  }
  constexpr int n = 20000;
  EXPECT_THAT(run<int>(8, {.threads = {n}, .group_size = {100}}),
              ::testing::ElementsAre(-n, 1 - n, -1, (1 << 20) - 1, std::bit_cast<int>(n * 0.5F), n / 100 * 3, 1, 5));
}

ANYMETAL_ON_EACH_DEVICE(Threads);

}  // namespace
}  // namespace anymetal::testing
