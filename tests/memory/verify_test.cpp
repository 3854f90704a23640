#include <functional>
#include <random>

#include "anymetal/planner.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

TEST(VerifyPacking, AgreesWithAComparisonOfAllPairs) {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<PackItem> items(6);
    std::vector<std::uint64_t> offsets;
    bool is_valid = true;
    for (PackItem& item : items) {
      const auto begin = static_cast<std::int64_t>(random() % 6);
      item = {{begin, begin + static_cast<std::int64_t>(random() % 4)}, random() % 6};
      const std::uint64_t offset = random() % 10;
      for (std::size_t j = 0; j < offsets.size(); ++j) {
        is_valid &= std::max(begin, items[j].lifetime.begin) >= std::min(item.lifetime.end, items[j].lifetime.end) ||
                    std::max(offset, offsets[j]) >= std::min(offset + item.size, offsets[j] + items[j].size);
      }
      offsets.push_back(offset);
    }
    if (is_valid) {
      ASSERT_NO_THROW(verify_packing(items, offsets)) << round;
    } else {
      ASSERT_THAT([&] { verify_packing(items, offsets); }, fails_with<ArgumentError>("both have byte")) << round;
      ++refused;
    }
  }
  EXPECT_THAT(refused, ::testing::AllOf(::testing::Gt(400), ::testing::Lt(1600)));
}

TEST(VerifyPacking, RefusesOtherFaults) {
  const auto verifying = [](const std::vector<std::uint64_t>& offsets) {
    return [=] { verify_packing(std::vector<PackItem>{{{0, 1}, 8, 4}}, offsets); };
  };
  EXPECT_THAT(verifying({6}), fails_with<ArgumentError>("offset 6", "alignment 4"));
  EXPECT_THAT(verifying({UINT64_MAX - 3}), fails_with<ArgumentError>("beyond 2^64"));
  EXPECT_THAT(verifying({0, 8}), fails_with<ArgumentError>("2 offsets"));
}

TEST(VerifyPlan, RefusesEachKindOfFault) {
  const MemoryScope packed = MemoryScope::get("shared.dyn");
  const MemoryScope local = MemoryScope::get("local");
  const std::vector<StorageRequest> requests{
      {"in", packed, 16, 8, {0, 2}},        {"out", packed, 16, 8, {1, 3}, {0}},
      {"twin", packed, 16, 8, {1, 3}, {0}}, {"early", local, 16, 1, {0, 1}},
      {"late", local, 16, 1, {1, 2}},       {"unsized", MemoryScope::global(), std::nullopt, 1, {0, 1}}};
  const StoragePlan good{
      {{packed, 32, 8}, {local, 16}, {local, 16}, {MemoryScope::global(), std::nullopt}},
      {{0, 0}, {0, 0, 0}, {0, 16}, {1}, {2}, {3}},
  };
  verify_plan(requests, good);

  const auto expect_refusal = [&](const char* words, const std::function<void(StoragePlan&)>& spoil) {
    StoragePlan plan = good;
    spoil(plan);
    EXPECT_THAT([&] { verify_plan(requests, plan); }, fails_with<ArgumentError>(words));
  };
  expect_refusal("5 placements", [](auto& plan) { plan.placements.pop_back(); });
  expect_refusal("('in') is used, but has no block", [](auto& plan) { plan.placements[0].block.reset(); });
  expect_refusal("no block", [](auto& plan) { plan.placements[0].block = 4; });
  expect_refusal("another scope", [](auto& plan) { plan.placements[3].block = 0; });
  expect_refusal("not aligned", [](auto& plan) { plan.placements[2].offset = 12; });
  expect_refusal("not aligned", [](auto& plan) { plan.blocks[0].alignment = 4; });
  expect_refusal("does not fit", [](auto& plan) { plan.blocks[0].size = 31; });
  expect_refusal("known and unknown", [](auto& plan) { plan.blocks[3].size = 100; });
  expect_refusal("a block to itself", [](auto& plan) { plan.placements[4].block = 1; });
  expect_refusal("('in') and request 1 ('out') both", [](auto& plan) { plan.placements[1].overwrites.reset(); });
  expect_refusal("('out') and request 2 ('twin') both", [](auto& plan) { plan.placements[2] = plan.placements[1]; });
  expect_refusal("cannot take the place", [](auto& plan) { plan.placements[2].overwrites = 0; });
  expect_refusal("cannot take the place", [](auto& plan) { plan.placements[2].overwrites = 99; });
}

}  // namespace
}  // namespace anymetal::testing
