#include "runtime/hazards.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace anymetal::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Tracker : public ::testing::Test {
 protected:
  Touch read(std::size_t offset, std::size_t size) { return {&memory, {offset, offset + size}, false}; }
  Touch write(std::size_t offset, std::size_t size) { return {&memory, {offset, offset + size}, true}; }
  std::vector<std::uint32_t> add(std::initializer_list<Touch> touches) {
    return tracker.add({touches.begin(), touches.size()}).value();
  }

  int memory = 0;
  HazardTracker tracker;
};

TEST_F(Tracker, EachKindOfConflictGetsAnEdge) {
  add({write(0, 8)});
  EXPECT_THAT(add({write(7, 8)}), ElementsAre(0));
  EXPECT_THAT(add({read(14, 8)}), ElementsAre(1));
  EXPECT_THAT(add({write(21, 1)}), ElementsAre(2));
}

TEST_F(Tracker, ReadersAndNeighboursStayIndependent) {
  add({write(0, 8)});
  EXPECT_THAT(add({write(8, 8)}), IsEmpty());
  EXPECT_THAT(add({read(0, 8)}), ElementsAre(0));
  EXPECT_THAT(add({read(0, 8)}), ElementsAre(0));
  EXPECT_THAT(add({write(4, 0)}), IsEmpty());
  EXPECT_THAT(add({write(0, 8)}), ElementsAre(3, 2));
}

TEST_F(Tracker, ALongChainKeepsOneEdgePerCommand) {
  add({write(0, 1)});
  for (std::uint32_t i = 1; i < 500; ++i)
    ASSERT_THAT(add({read(0, 1), read(i - 1, 1), write(i, 1)}), ElementsAre(i - 1));
}

bool conflict(const std::vector<Touch>& first, const std::vector<Touch>& second) {
  for (const Touch& a : first) {
    for (const Touch& b : second) {
      const bool overlap = std::max(a.range.begin, b.range.begin) < std::min(a.range.end, b.range.end);
      if (a.space == b.space && overlap && (a.writes || b.writes)) return true;
    }
  }
  return false;
}

TEST(HazardProperty, OrdersExactlyWhatComparingEveryPairOrders) {
  constexpr std::size_t commands = 150;
  const std::array<int, 3> memories{};
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::size_t memory_size = 1 + random() % 400;
    HazardTracker tracker;
    std::vector<std::vector<Touch>> touches(commands);
    std::vector<std::bitset<commands>> ancestors(commands);
    for (std::size_t command = 0; command < commands; ++command) {
      for (std::size_t count = random() % 4; count > 0; --count) {
        const std::size_t offset = random() % memory_size;
        touches[command].push_back({&memories[random() % 3], {offset, offset + random() % 12}, random() % 3 == 0});
      }
      const std::vector<std::uint32_t> edges = tracker.add(touches[command]).value();
      for (const std::uint32_t earlier : edges) {
        ASSERT_TRUE(conflict(touches[earlier], touches[command])) << "needless edge " << earlier << " to " << command;
        ancestors[command] |= ancestors[earlier];
        ancestors[command].set(earlier);
      }
      for (std::size_t earlier = 0; earlier < command; ++earlier) {
        if (ancestors[command][earlier]) continue;
        ASSERT_FALSE(conflict(touches[earlier], touches[command])) << "no path from " << earlier << " to " << command;
      }
    }
  }
}

}  // namespace
}  // namespace anymetal::runtime
