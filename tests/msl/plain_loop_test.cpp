// The CPU joins groups into long loops, and splits them at a kernel's bounds check. Neither may change a result.
#include <array>

#include "msl/kernel_test.h"

namespace anymetal::testing {
namespace {

class PlainLoops : public KernelTest {};
ANYMETAL_ON_EACH_DEVICE(PlainLoops);

TEST_P(PlainLoops, EachThreadRunsOnceOnItsSideOfABound) {
  if (!load(R"(
      struct Sizes { float unused; int2 count; };
      kernel void k(device int* out, constant Sizes& sizes, uint3 id [[thread_position_in_grid]],
                    uint3 grid [[threads_per_grid]]) {
        out += (id.z * grid.y + id.y) * grid.x + id.x;
        *out += 1;
        if (id.x >= sizes.count.x) return;
        *out += 10;
      })")) {
    return;
  }
  constexpr int width = 1003;
  constexpr std::size_t count = std::size_t{width} * 3 * 2;
  for (const int bound : {-1, 0, 1, 64, 500, width, 2 * width}) {
    for (const Extent group_size : {Extent(1), Extent(64), Extent(1024), Extent(7, 2), Extent(16, 1, 2)}) {
      const auto out = run<int>(count, {.threads = {width, 3, 2}, .group_size = group_size},
                                {Argument::bytes_of(std::array{0, 0, bound, 0})});
      for (std::size_t i = 0; i < count; ++i) {
        ASSERT_EQ(out[i], i % width < static_cast<unsigned>(bound) ? 11 : 1) << "thread " << i << " of " << bound;
      }
    }
  }
}

TEST_P(PlainLoops, AnUnusedBoundMayBeUnbound) {
  if (!load(R"(
      kernel void k(device int* out, constant uint& n, uint i [[thread_position_in_grid]]) {
        if (out[i] != 0 && i < n) return;
        out[i] = i;
      })")) {
    return;
  }
  EXPECT_EQ(run<int>(3, {.threads = {3}}, {nullptr}), (std::vector{0, 1, 2}));
}

}  // namespace
}  // namespace anymetal::testing
