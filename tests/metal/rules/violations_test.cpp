// Runs every case both ways, and checks that no rule lacks one.
#include <string_view>
#include <utility>

#include "cases.h"
#include "fixture.h"

namespace anymetal::metal_emulator::rules {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Empty if no enumerator has the value. Clang spells one that does as "[rule = ...Rule::name]".
template <Rule rule>
std::string enumerator_name() {
  constexpr std::string_view signature = __PRETTY_FUNCTION__, scope = "Rule::";
  const std::size_t start = signature.rfind(scope);
  if (start == std::string_view::npos) return {};
  return std::string(signature.substr(start + scope.size(), signature.size() - start - scope.size() - 1));
}

/// They come from the compiler, since `rule_count` would miss an enumerator that is added after the last.
std::map<Rule, std::string> rule_names() {
  auto names = []<int... values>(std::integer_sequence<int, values...>) {
    return std::map<Rule, std::string>{{Rule{values}, enumerator_name<Rule{values}>()}...};
  }(std::make_integer_sequence<int, 2 * rule_count>());
  std::erase_if(names, [](const auto& entry) { return entry.second.empty(); });
  return names;
}

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const auto& cases :
       {object_cases(), memory_cases(), blit_cases(), binding_cases(), grid_cases(), command_buffer_cases()}) {
    all.insert(all.end(), cases.begin(), cases.end());
  }
  return all;
}

TEST(Rules, AreAllCounted) {
  EXPECT_EQ(rule_names().size(), rule_count);
}

TEST(Rules, EachHasACase) {
  std::map<Rule, std::string> without_case = rule_names();
  for (const Case& each : all_cases()) without_case.erase(each.rule);
  // A leak is found only as the process exits, so lifetime_test.cpp starts processes for it.
  EXPECT_THAT(without_case, ::testing::ElementsAre(::testing::Pair(Rule::leaked_object, "leaked_object")));
}

class Scenario : public EmulatorTest, public ::testing::WithParamInterface<Case> {
 protected:
  static std::vector<Violation> violations_of(bool broken) {
    {
      const Pool pool;
      GetParam().scenario(broken);
      wait_until_idle();
    }
    return take_violations();
  }
};

TEST_P(Scenario, BreaksExactlyItsRule) {
  EXPECT_THAT(violations_of(true), Breaks(GetParam().rule));
}

TEST_P(Scenario, HasALegalTwin) {
  EXPECT_THAT(violations_of(false), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Rules, Scenario, ::testing::ValuesIn(all_cases()),
                         [](const auto& each) { return rule_names().at(each.param.rule) + "_" + each.param.name; });

using Violations = EmulatorTest;

TEST_F(Violations, NameTheirMethodAndAreTakenOnce) {
  make_buffer(0);
  const std::vector<Violation> taken = take_violations();
  ASSERT_THAT(taken, Breaks(Rule::empty_buffer));
  EXPECT_THAT(taken[0].message, HasSubstr("[MTLDevice newBufferWithLength:options:]"));
  EXPECT_THAT(take_violations(), IsEmpty());
}

}  // namespace
}  // namespace anymetal::metal_emulator::rules
