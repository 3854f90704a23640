#include <atomic>
#include <thread>

#include "anymetal/planner.h"
#include "support/each_device.h"

namespace anymetal::testing {
namespace {

using enum AllocationProperty;
using namespace std::string_view_literals;

// This file's initialisers run before those of the library, which is linked after it.
const MemoryScope early_built_in = MemoryScope::get("shared.dyn");
const MemoryScope early_own = MemoryScope::define("test.early");

TEST(MemoryScopes, ExistDuringStaticInitialisation) {
  EXPECT_EQ(early_built_in, MemoryScope::get("shared.dyn"));
  EXPECT_EQ(early_own, MemoryScope::get("test.early"));
  EXPECT_NE(early_own, early_built_in);
}

TEST(MemoryScopes, BuiltInOnesHaveTheirProperties) {
  for (const auto& [name, property] : std::map<std::string, AllocationProperty>{
           {"global", Normal}, {"shared", Normal}, {"shared.dyn", Single}, {"warp", Separate}, {"local", Separate}}) {
    EXPECT_EQ(MemoryScope::get(name).name(), name);
    EXPECT_EQ(MemoryScope::get(name).allocation(), property) << name;
  }
  EXPECT_EQ(MemoryScope::global(), MemoryScope::get("global"));
}

TEST(MemoryScopes, BadNamesAreRefusedAndDefineNothing) {
  const std::vector<MemoryScope> before = MemoryScope::all();
  for (const auto& [name, reason] : {std::pair(""sv, "empty"), std::pair("global\0x"sv, "NUL")}) {
    EXPECT_THAT([name = name] { MemoryScope::define(name); }, fails_with<ArgumentError>(reason));
    EXPECT_THAT([name = name] { MemoryScope::define_if_absent(name); }, fails_with<ArgumentError>(reason));
    EXPECT_THAT([name = name] { MemoryScope::get(name); }, fails_with<ArgumentError>(reason));
    EXPECT_FALSE(MemoryScope::is_defined(name));
  }
  EXPECT_THAT([] { MemoryScope::define("global"); }, fails_with<ArgumentError>("'global' is already defined"));
  EXPECT_THAT([] { MemoryScope::define("test.key", {{"", true}}); }, fails_with<ArgumentError>("attribute", "empty"));
  EXPECT_FALSE(MemoryScope::is_defined("Global"));
  EXPECT_THAT([] { MemoryScope::get("Global"); }, fails_with<ArgumentError>("no memory scope 'Global'", "shared.dyn"));
  EXPECT_EQ(MemoryScope::all(), before);
}

TEST(MemoryScopes, AttributesHaveTypesAndKeepTheirValues) {
  const MemoryScope scope = MemoryScope::define(
      "test.typed", {{"bytes", std::int64_t{64}}, {"cached", true}, {"speed", 1.5}, {"vendor", "none"}});
  EXPECT_EQ(scope.attribute<std::int64_t>("bytes"), 64);
  EXPECT_EQ(scope.attribute<bool>("cached"), true);
  EXPECT_EQ(scope.attribute<double>("speed"), 1.5);
  EXPECT_EQ(scope.attribute<std::string>("vendor"), "none");
  EXPECT_EQ(scope.attribute<bool>("absent"), std::nullopt);
  EXPECT_THAT([&] { scope.attribute<bool>("bytes"); }, fails_with<ArgumentError>("should be a bool", "an integer: 64"));

  scope.set_attribute("banks", std::int64_t{4});
  scope.set_attribute("banks", std::int64_t{4});
  EXPECT_THAT([&] { scope.set_attribute("banks", std::int64_t{8}); }, fails_with<ArgumentError>("is 4", "become 8"));
  EXPECT_THAT([&] { scope.set_attribute("allocation", "single"); }, fails_with<ArgumentError>("is fixed"));
  EXPECT_EQ(MemoryScope::define_if_absent("test.typed", {{"banks", false}}).attribute<std::int64_t>("banks"), 4);
}

TEST(MemoryScopes, OneOfManyThreadsDefinesEachName) {
  constexpr int names = 200;
  std::atomic<int> defined = 0;
  std::vector<std::vector<std::int64_t>> winners(8);
  std::vector<std::thread> threads;
  threads.reserve(winners.size());
  for (std::int64_t id = 0; id < std::ssize(winners); ++id) {
    threads.emplace_back([&, id] {
      for (int i = 0; i < names; ++i) {
        const auto scope = MemoryScope::define_if_absent("test.race" + std::to_string(i), {{"by", id}});
        winners[id].push_back(scope.attribute<std::int64_t>("by").value());
        try {
          MemoryScope::define("test.once" + std::to_string(i));
          ++defined;
        } catch (const ArgumentError&) {
          continue;
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(winners, ::testing::Each(winners[0]));
  EXPECT_EQ(defined, names);
}

TEST(MemoryScopes, ACompilerAndTheRuntimeMayBothDefineABackendsScope) {
  const MemoryScope compilers = MemoryScope::define_if_absent("metal.simdgroup", {{"allocation", "separate"}});
  Device::open("cpu");
  EXPECT_EQ(MemoryScope::get("metal.simdgroup"), compilers);
  for (const char* name : {"metal.cooperative_tensor", "wmma.accumulator", "mma.matrixA", "tmem", "amx.tmm"}) {
    EXPECT_EQ(MemoryScope::define_if_absent(name).allocation(), Separate) << name;
  }
}

TEST(MemoryScopes, OutsideCodeCanDefineThoseOfOpenClHexagonAndTrainium) {
  // Of three requests, the first two are live together.
  const auto blocks_in = [](const char* name, MemoryScope::Attributes attributes) {
    EXPECT_FALSE(MemoryScope::is_defined(name));
    const MemoryScope scope = MemoryScope::define(name, std::move(attributes));
    std::vector<StorageRequest> requests;
    for (const Lifetime lifetime : {Lifetime{0, 1}, Lifetime{0, 1}, Lifetime{1, 2}}) {
      requests.push_back({.scope = scope, .size = 256, .lifetime = lifetime});
    }
    return plan_storage(requests).blocks.size();
  };
  EXPECT_EQ(blocks_in("global.vtcm", {}), 2);
  for (const char* name : {"global.ddr", "global.texture", "global.texture-1d", "global.texture-nchw",
                           "global.texture-nhwc", "global.texture-weight"}) {
    EXPECT_EQ(blocks_in(name, {{"allocation", "single"}}), 1) << name;
  }
  for (const char* name : {"texture", "trn.sbuf", "trn.psum"}) {
    EXPECT_EQ(blocks_in(name, {{"allocation", "separate"}}), 3) << name;
  }
}

TEST(MemoryScopes, ABadPropertyIsRefusedByThePlanner) {
  const auto planning = [](const char* name, const MemoryScope::Attribute& value) {
    const std::vector<StorageRequest> requests{{.scope = MemoryScope::define(name, {{"allocation", value}})}};
    return [requests] { plan_storage(requests); };
  };
  EXPECT_THAT(planning("test.value", "packed"), fails_with<ArgumentError>("'test.value' is 'packed'", "single"));
  EXPECT_THAT(planning("test.type", std::int64_t{99}), fails_with<ArgumentError>("should be a string", "99"));
}

}  // namespace
}  // namespace anymetal::testing
