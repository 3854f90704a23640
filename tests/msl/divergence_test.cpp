// SIMD-group functions must see the lanes that are active in lock-step execution.
#include <fmt/core.h>

#include "msl/kernel_test.h"
#include "msl/random_program.h"

namespace anymetal::testing {
namespace {

class Divergence : public KernelTest {
 protected:
  void compare_with_lock_step(unsigned seed) {
    constexpr std::size_t functions = 12;
    constexpr std::size_t groups = 8;
    constexpr std::size_t group_size = 52;  // One full SIMD group and one partial.
    const RandomProgram program(seed, functions);
    std::string source = program.source() +
                         "kernel void k(device uint* out, uint id [[thread_position_in_grid]],"
                         "              uint lane [[thread_index_in_simdgroup]]) {\n";
    for (std::size_t f = 0; f < functions; ++f)
      source += fmt::format("out[id * {0} + {1}] = f{1}(id * id, lane);\n", functions, f);
    if (!load(source + "}")) return;

    const auto out =
        run<std::uint32_t>(groups * group_size * functions, {.groups = {groups}, .group_size = {group_size}});
    for (std::size_t first = 0; first < groups * group_size;) {
      const std::size_t count = first % group_size == 0 ? 32 : group_size - 32;
      RandomProgram::Lanes v{};
      for (std::size_t lane = 0; lane < count; ++lane)
        v[lane] = static_cast<std::uint32_t>((first + lane) * (first + lane));
      for (std::size_t f = 0; f < functions; ++f) {
        const RandomProgram::Lanes expected = program.call(f, v, ~0U >> (32 - count));
        for (std::size_t lane = 0; lane < count; ++lane) {
          ASSERT_EQ(out[(first + lane) * functions + f], expected[lane])
              << "seed " << seed << ", f" << f << ", thread " << first + lane << "\n"
              << program.source();
        }
      }
      first += count;
    }
    EXPECT_EQ(run<std::uint32_t>(out.size(), indirect(groups, group_size)), out) << "seed " << seed;
  }

  /// `body` sets `r` to the mask of the lanes active at some point; `expected` gives that mask for a lane.
  void expect_masks(const std::string& declarations, const std::string& body, std::uint32_t (*expected)(unsigned)) {
    if (!load("uint active() { return uint(ulong(simd_active_threads_mask())); }\n" + declarations +
              "\nkernel void k(device uint* out, uint lane [[thread_index_in_simdgroup]]) { uint r = 0;\n" + body +
              "\nout[lane] = r; }")) {
      return;
    }
    const auto out = run<std::uint32_t>(32, {.threads = {32}, .group_size = {32}});
    for (unsigned lane = 0; lane < 32; ++lane) EXPECT_EQ(out[lane], expected(lane)) << "lane " << lane;
    EXPECT_EQ(run<std::uint32_t>(32, indirect(1, 32)), out);
  }
};

std::uint32_t same_parity(unsigned lane) {
  return 0x55555555U << lane % 2;
}

TEST_P(Divergence, RandomProgramsMatchLockStep) {
  const unsigned seeds = settings::number<unsigned>("ANYMETAL_TEST_SEEDS", 1).value_or(GetParam() == "cpu" ? 3 : 1);
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) compare_with_lock_step(seed);
}

TEST_P(Divergence, IdenticalArmsStayApart) {
  expect_masks("", "if (lane % 2) r = active(); else r = active(); r &= lane % 2 ? active() : active();", same_parity);
}

TEST_P(Divergence, CallsThatHaveNoName) {
  expect_masks(R"(
      struct Probe {
        uint mask;
        Probe() : mask(active()) {}
        uint operator()(bool extra) const { if (extra) simd_sum(1); return active(); }
      };
      template <uint (*F)()> uint through() { return F(); })",
               R"(
      Probe whole;
      const auto lambda = [&](bool early) { if (early) return whole(true); return whole(false); };
      if (lane % 2) { Probe odd; r = odd.mask; } else { r = through<active>(); }
      if (lambda(lane % 2) != r || whole(lane < 7) != ~0u) r = 0;)",
               same_parity);
}

TEST_P(Divergence, MemberFunctions) {
  expect_masks(
      "template <class T> struct S { T get(bool b) const; };\n"
      "template <class T> T S<T>::get(bool b) const { if (b) return active(); return active(); }",
      "r = S<uint>().get(lane % 2); r &= active();", same_parity);
}

TEST_P(Divergence, ReturnedLanesAreInactive) {
  expect_masks("", "if (lane >= 20) return; if (lane < 3) simd_sum(1); r = active();",
               [](unsigned lane) { return lane < 20 ? (1U << 20) - 1 : 0; });
}

TEST_P(Divergence, ReturnedLanesDoNotHoldUpABarrierInALoop) {
  expect_masks("", R"(
      for (uint i = 0; i < 3; ++i) {
        if (lane >= 28 - 4 * i) return;
        threadgroup_barrier(mem_flags::mem_threadgroup);
        r = active();
      })",
               [](unsigned lane) { return lane < 20 ? (1U << 20) - 1 : 0; });
}

TEST_P(Divergence, EveryFormOfCondition) {
  expect_masks("", R"(
      if (const uint odd = lane % 2) r = active(); else r = active();
      if (uint odd = lane % 2; odd) r &= active();
      const uint list[] = {0, 1};
      for (uint parity : list) if (lane % 2 == parity) r &= active();
      for (;;) { if (lane % 2) break; r &= active(); break; }
      const bool whole = lane < 8 && active() != 0xff || lane >= 40 || active() == ~0u;
      if (!whole || !all(bool2(true) && bool2(active() == ~0u))) r = 0;)",
               same_parity);
}

TEST_P(Divergence, LanesMeetAgainAfterFallingThrough) {
  expect_masks("",
               "switch (lane % 3) { case 0: simd_sum(1); case 1: simd_sum(2); break; default: simd_max(1); }"
               "r = active();",
               [](unsigned) { return ~0U; });
}

ANYMETAL_ON_EACH_DEVICE(Divergence);

}  // namespace
}  // namespace anymetal::testing
