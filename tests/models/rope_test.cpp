#include "models/llama/rope.h"

#include <gtest/gtest.h>

#include <cmath>

namespace anymetal::llm {
namespace {

TEST(RopeTable, KeepsFloat32PrecisionAtFarPositions) {
  constexpr std::int64_t head_size = 16;
  constexpr double base = 500000;
  const Config config{.head_size = head_size, .rope_frequencies = rope_frequencies(head_size, base)};
  const Rope rope = make_rope(Device::open("cpu"), config, 20001);
  EXPECT_TRUE(rope.table.buffer().frozen());

  const std::vector<float> table = rope.table.to_vector<float>();
  for (const std::int64_t position : {0, 1, 4096, 20000}) {
    for (std::int64_t i = 0; i < head_size; i += 2) {
      const long double angle = position * std::exp(-std::log(static_cast<long double>(base)) * i / head_size);
      EXPECT_NEAR(table[position * head_size + i], std::cos(angle), 1e-7) << position << ", " << i;
      EXPECT_NEAR(table[position * head_size + i + 1], std::sin(angle), 1e-7) << position << ", " << i;
    }
  }
}

}  // namespace
}  // namespace anymetal::llm
