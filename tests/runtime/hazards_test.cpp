#include "runtime/hazards.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "backend/backend.h"

namespace anymetal::runtime {
namespace {

using backend::Binding;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct FakeMemory final : backend::Memory {
  std::byte* host_address() const override { return nullptr; }
};

class Hazards : public ::testing::Test {
 protected:
  Binding read(std::size_t offset, std::size_t size) { return {&memory, offset, size, false}; }
  Binding write(std::size_t offset, std::size_t size) { return {&memory, offset, size, true}; }
  std::vector<std::uint32_t> add(std::initializer_list<Binding> bindings) {
    return tracker.add({bindings.begin(), bindings.size()});
  }

  FakeMemory memory;
  HazardTracker tracker;
};

TEST_F(Hazards, EachKindOfConflictGetsAnEdge) {
  add({write(0, 8)});
  EXPECT_THAT(add({write(7, 8)}), ElementsAre(0));
  EXPECT_THAT(add({read(14, 8)}), ElementsAre(1));
  EXPECT_THAT(add({write(21, 1)}), ElementsAre(2));
}

TEST_F(Hazards, ReadersAndNeighboursStayIndependent) {
  add({write(0, 8)});
  EXPECT_THAT(add({write(8, 8)}), IsEmpty());
  EXPECT_THAT(add({read(0, 8)}), ElementsAre(0));
  EXPECT_THAT(add({read(0, 8)}), ElementsAre(0));
  EXPECT_THAT(add({write(4, 0)}), IsEmpty());
  EXPECT_THAT(add({write(0, 8)}), ElementsAre(3, 2));
}

TEST_F(Hazards, ALongChainKeepsOneEdgePerCommand) {
  add({write(0, 1)});
  for (std::uint32_t i = 1; i < 500; ++i)
    ASSERT_THAT(add({read(0, 1), read(i - 1, 1), write(i, 1)}), ElementsAre(i - 1));
}

bool conflict(const std::vector<Binding>& first, const std::vector<Binding>& second) {
  for (const Binding& a : first) {
    for (const Binding& b : second) {
      const bool overlap = std::max(a.offset, b.offset) < std::min(a.offset + a.size, b.offset + b.size);
      if (a.memory == b.memory && overlap && (a.writes || b.writes)) return true;
    }
  }
  return false;
}

TEST(HazardProperty, OrdersExactlyWhatComparingEveryPairOrders) {
  constexpr std::size_t commands = 150;
  std::array<FakeMemory, 3> memories;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::size_t memory_size = 1 + random() % 400;
    HazardTracker tracker;
    std::vector<std::vector<Binding>> bindings(commands);
    std::vector<std::bitset<commands>> ancestors(commands);
    for (std::size_t command = 0; command < commands; ++command) {
      for (std::size_t count = random() % 4; count > 0; --count) {
        bindings[command].push_back(
            {&memories[random() % 3], random() % memory_size, random() % 12, random() % 3 == 0});
      }
      for (const std::uint32_t earlier : tracker.add(bindings[command])) {
        ASSERT_TRUE(conflict(bindings[earlier], bindings[command])) << "needless edge " << earlier << " to " << command;
        ancestors[command] |= ancestors[earlier];
        ancestors[command].set(earlier);
      }
      for (std::size_t earlier = 0; earlier < command; ++earlier) {
        if (ancestors[command][earlier]) continue;
        ASSERT_FALSE(conflict(bindings[earlier], bindings[command])) << "no path from " << earlier << " to " << command;
      }
    }
  }
}

}  // namespace
}  // namespace anymetal::runtime
