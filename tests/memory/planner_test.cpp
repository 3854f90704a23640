#include "anymetal/planner.h"

#include <random>

#include "support/each_device.h"

namespace anymetal::testing {
namespace {

using ::testing::ElementsAre;
using Requests = std::vector<StorageRequest>;
using Size = std::optional<std::uint64_t>;
using Steps = std::vector<PlanStep>;
constexpr Size unknown;

StorageRequest request(const char* scope, Size size, Lifetime lifetime = {}, std::vector<std::size_t> inputs = {}) {
  return {.scope = MemoryScope::get(scope), .size = size, .lifetime = lifetime, .may_overwrite = std::move(inputs)};
}

/// -1 for none.
std::vector<int> blocks_of(const Requests& requests) {
  std::vector<int> blocks;
  for (const auto& placement : plan_storage(requests).placements) {
    blocks.push_back(placement.block ? static_cast<int>(*placement.block) : -1);
  }
  return blocks;
}

/// Free blocks of these sizes, and then one more request.
int block_taken(const std::vector<Size>& free, Size size, const char* scope = "global") {
  Requests requests;
  for (const Size& earlier : free) requests.push_back(request(scope, earlier, {0, 1}));
  requests.push_back(request(scope, size, {1, 2}));
  return blocks_of(requests).back();
}

TEST(Planner, ReusesTheSmallestBlockThatFitsOrGrowsTheLargest) {
  EXPECT_EQ(block_taken({400, 200, 90}, 100), 1);
  EXPECT_EQ(block_taken({50, 90}, 100), 1);
  EXPECT_EQ(block_taken({1601, 90}, 100), 1);
  const StoragePlan grown = plan_storage(Requests{request("global", 90, {0, 1}), request("global", 100, {1, 2})});
  EXPECT_EQ(grown.blocks.at(0).size, 100);
}

TEST(Planner, ReusesOnlyWithinSixteenTimesTheSize) {
  EXPECT_EQ(block_taken({1600}, 100), 0);
  EXPECT_EQ(block_taken({1601}, 100), 1);
  EXPECT_EQ(block_taken({100}, 1600), 0);
  EXPECT_EQ(block_taken({100}, 1601), 1);
}

TEST(Planner, KeepsScopesApartAndDropsWhatIsUnused) {
  EXPECT_THAT(blocks_of({request("global", 64, {0, 1}), request("global", 64), request("shared", 64, {1, 2})}),
              ElementsAre(0, -1, 1));
}

TEST(Planner, LeavesTinyNormalRequestsForRegisters) {
  EXPECT_EQ(block_taken({4}, 8), 1);
  EXPECT_EQ(block_taken({8}, 4), 1);
  EXPECT_EQ(block_taken({5}, 5), 0);
  EXPECT_EQ(block_taken({4}, 4, "shared.dyn"), 0);
  EXPECT_THAT(blocks_of({request("global", 4, {0, 2}), request("global", 4, {1, 3}, {0})}), ElementsAre(0, 1));
}

TEST(Planner, LeavesSeparateAllocationsAsDeclared) {
  const Requests requests{request("local", 64, {0, 2}), request("local", 64, {1, 3}, {0}), request("local", 9, {5, 6})};
  EXPECT_THAT(blocks_of(requests), ElementsAre(0, 1, 2));
  EXPECT_EQ(plan_storage(requests).totals.at(0).lower_bound, 137);
  EXPECT_THAT([&] { plan_storage(requests, {.arenas = {MemoryScope::get("local")}}); },
              fails_with<ArgumentError>("'local'", "cannot be an arena"));
}

TEST(Planner, PacksASingleAllocationScopeAndAnArena) {
  for (const char* scope : {"shared.dyn", "global"}) {
    Requests requests{request(scope, 24, {0, 1}), request(scope, 2, {0, 2}), request(scope, 16, {1, 2})};
    requests[0].alignment = 6;
    requests[2].alignment = 8;
    const StoragePlan plan = plan_storage(requests, {.arenas = {MemoryScope::global()}});
    ASSERT_EQ(plan.blocks.size(), 1);
    EXPECT_EQ(plan.blocks[0].size, 26);
    EXPECT_EQ(plan.blocks[0].alignment, 24);
    EXPECT_EQ(plan.totals.at(0).size, 26);
    EXPECT_EQ(plan.totals.at(0).lower_bound, 26);
  }
}

TEST(Planner, UnknownSizesShareOnlyWithEachOtherAndOnlyInNormalScopes) {
  EXPECT_EQ(block_taken({64, unknown, unknown}, unknown), 1);
  EXPECT_EQ(block_taken({unknown}, 64), 1);
  EXPECT_THAT(blocks_of({request("global", unknown, {0, 2}), request("global", unknown, {1, 3}, {0})}),
              ElementsAre(0, 0));
  EXPECT_EQ(block_taken({unknown}, unknown, "shared.dyn"), 1);
  EXPECT_THAT(blocks_of({request("shared.dyn", unknown, {0, 2}), request("shared.dyn", unknown, {1, 3}, {0})}),
              ElementsAre(0, 1));
}

TEST(Planner, AnArenaWithUnknownSizesIsPlannedAsNormal) {
  const Requests requests{request("global", unknown, {0, 1}), request("global", unknown, {1, 2})};
  EXPECT_EQ(plan_storage(requests, {.arenas = {MemoryScope::global()}}).blocks.size(), 1);
}

TEST(Planner, AnUnknownOrHugeSizeStopsPackingButNotReuse) {
  for (const Size odd : {unknown, Size(UINT64_MAX)}) {
    EXPECT_THAT(blocks_of({request("shared.dyn", 64, {0, 1}), request("shared.dyn", 64, {0, 2}),
                           request("shared.dyn", odd, {0, 2}), request("shared.dyn", 64, {1, 2})}),
                ElementsAre(0, 1, 2, 0));
  }
}

TEST(Planner, WorksInPlaceOnlyOverAnEqualInputThatDiesInThatStep) {
  const auto overwrites = [](const StorageRequest& input) {
    return plan_storage(Requests{input, request("global", 64, {1, 3}, {0})}).placements[1].overwrites.has_value();
  };
  EXPECT_TRUE(overwrites(request("global", 64, {0, 2})));
  EXPECT_FALSE(overwrites(request("global", 64, {0, 3})));
  EXPECT_FALSE(overwrites(request("global", 64, {1, 2})));
  EXPECT_FALSE(overwrites(request("global", 128, {0, 2})));
  EXPECT_FALSE(overwrites(request("shared", 64, {0, 2})));
}

TEST(Planner, GivesEachInputAwayOnce) {
  EXPECT_THAT(
      blocks_of({request("global", 64, {0, 2}), request("global", 64, {0, 2}), request("global", 64, {1, 3}, {0, 1}),
                 request("global", 64, {1, 3}, {0, 1}), request("global", 64, {1, 3}, {0, 1})}),
      ElementsAre(0, 1, 0, 1, 2));
}

TEST(Planner, StepsGiveLifetimesFromFirstUseToLast) {
  const Steps steps{{{0}, {1}, {{1, 0}}}, {{1}, {2}}, {{1, 2}, {3, 2}, {{3, 2}, {3, 1}}}, {{3}, {}}};
  const Requests requests = with_lifetimes(Requests(5, request("global", 64, {7, 9}, {4})), steps);
  std::vector<Lifetime> lifetimes;
  for (const StorageRequest& each : requests) lifetimes.push_back(each.lifetime);
  EXPECT_EQ(lifetimes, (std::vector<Lifetime>{{-1, 1}, {0, 3}, {1, 3}, {2, 4}, {}}));
  EXPECT_THAT(requests[3].may_overwrite, ElementsAre(1));
  EXPECT_THAT(blocks_of(requests), ElementsAre(0, 0, 1, 0, -1));
}

TEST(Planner, BadInputIsNamed) {
  const auto stepping = [](const Steps& steps) { return [=] { with_lifetimes(Requests(2), steps); }; };
  EXPECT_THAT(stepping({{}, {{2}, {}}}), fails_with<ArgumentError>("step 1 uses request 2", "only 2"));
  EXPECT_THAT(stepping({{{0}, {}, {{1, 0}}}}), fails_with<ArgumentError>("step 0", "must write the one"));
  const auto planning = [](const StorageRequest& only) { return [=] { plan_storage(Requests{only}); }; };
  EXPECT_THAT(planning({.name = "mask", .alignment = 0}), fails_with<ArgumentError>("('mask') has the alignment 0"));
  EXPECT_THAT(planning({.lifetime = {2, 1}}), fails_with<ArgumentError>("ends at 1"));
  EXPECT_THAT(planning({.may_overwrite = {1}}), fails_with<ArgumentError>("request 1", "only 1"));
}

/// Runs random steps in the planned storage. Each byte holds the index of the request that last wrote it.
TEST(Planner, EveryReadOfARandomProgramSeesWhatWasWritten) {
  std::mt19937 random(1);
  std::size_t in_place = 0;
  for (int round = 0; round < 200; ++round) {
    Requests requests;
    Steps steps(30);
    for (PlanStep& step : steps) {
      for (std::size_t i = 0; i < 2 && !requests.empty(); ++i) {
        step.reads.push_back(requests.size() - 1 - random() % std::min<std::size_t>(requests.size(), 6));
      }
      for (std::size_t outputs = 1 + random() % 2; outputs > 0; --outputs) {
        const char* scope = std::array{"global", "global", "shared.dyn", "shared.dyn", "warp"}.at(random() % 5);
        const Size size = std::array<Size, 5>{4, 16, 16, 40, round % 4 == 0 ? unknown : 16}.at(random() % 5);
        for (const std::size_t input : step.reads) {
          if (random() % 2 == 0) step.in_place.push_back({requests.size(), input});
        }
        step.writes.push_back(requests.size());
        requests.push_back({.scope = MemoryScope::get(scope), .size = size, .alignment = 1U << random() % 4});
      }
    }
    const StoragePlan plan = plan_storage(with_lifetimes(requests, steps));
    for (const auto& total : plan.totals) ASSERT_LE(total.lower_bound, total.size);

    constexpr std::uint64_t size_at_run_time = 20;
    std::vector<std::vector<std::size_t>> storage;
    storage.reserve(plan.blocks.size());
    for (const auto& block : plan.blocks) storage.emplace_back(block.size.value_or(size_at_run_time));
    const auto bytes_of = [&](std::size_t index) {
      const auto& placement = plan.placements[index];
      const std::uint64_t size = requests[index].size.value_or(size_at_run_time);
      return std::span(&storage.at(placement.block.value()).at(placement.offset + size - 1) - (size - 1), size);
    };
    const auto holds = [&](std::size_t index, std::size_t writer) {
      return std::ranges::all_of(bytes_of(index), [&](std::size_t byte) { return byte == writer; });
    };
    for (const PlanStep& step : steps) {
      for (const std::size_t input : step.reads) ASSERT_TRUE(holds(input, input)) << "round " << round;
      for (const std::size_t output : step.writes) std::ranges::fill(bytes_of(output), output);
      for (const std::size_t output : step.writes) ASSERT_TRUE(holds(output, output)) << "round " << round;
      for (const std::size_t input : step.reads) {
        if (holds(input, input)) continue;
        const auto allows = [&](const auto& pair) { return pair.input == input && holds(input, pair.output); };
        ASSERT_TRUE(std::ranges::any_of(step.in_place, allows)) << "round " << round;
        ++in_place;
      }
    }
  }
  EXPECT_GT(in_place, 100);
}

}  // namespace
}  // namespace anymetal::testing
