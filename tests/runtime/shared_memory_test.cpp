#include "backend/cuda/shared_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace anymetal::cuda {
namespace {

TEST(DynamicSharedMemory, ParametersTileTheBlockAndEmptyOnesLieOutside) {
  std::mt19937 random(1);
  // Few enough patterns to meet each again, and more than are remembered.
  for (int round = 0; round < 500; ++round) {
    std::vector<std::uint32_t> sizes(1 + random() % 3);
    for (std::uint32_t& size : sizes) size = 48 * (random() % 4);
    const SharedMemoryLayout layout = plan_shared_memory(sizes);

    std::vector<int> owners(layout.bytes);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      ASSERT_EQ(layout.offsets[i] % 16, 0);
      ASSERT_EQ(layout.offsets[i] + sizes[i] <= layout.bytes, sizes[i] > 0);
      for (std::uint32_t byte = 0; byte < sizes[i]; ++byte) ++owners[layout.offsets[i] + byte];
    }
    EXPECT_EQ(std::ranges::count(owners, 1), layout.bytes);
  }
}

}  // namespace
}  // namespace anymetal::cuda
