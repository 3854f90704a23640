#include "anymetal/llm/sampler.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "support/each_device.h"

namespace anymetal::llm {
namespace {

using testing::fails_with;

constexpr float infinity = std::numeric_limits<float>::infinity();

// Out of order, so that sorting matters, and far from zero, so that a softmax without its shift overflows.
const std::vector<float> logits = [] {
  std::vector<float> values{0.1F, 0.4F, 0.0F, 0.2F, 0.3F};
  for (float& value : values) value = std::log(value) + 200;
  return values;
}();

void expect_distribution(SamplingOptions options, const std::vector<double>& weights) {
  constexpr int draws = 100'000;
  options.seed = 1;
  Sampler sampler(options);
  std::vector<int> counts(logits.size());
  for (int i = 0; i < draws; ++i) ++counts.at(sampler.sample(logits));

  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t token = 0; token < counts.size(); ++token) {
    const double p = weights[token] / total;
    EXPECT_NEAR(counts[token], draws * p, 4 * std::sqrt(draws * p * (1 - p))) << "token " << token;
  }
}

TEST(Sampler, FollowsTheSoftmax) {
  expect_distribution({.temperature = 1}, {1, 4, 0, 2, 3});
  expect_distribution({.temperature = 0.5}, {1, 16, 0, 4, 9});
  expect_distribution({.temperature = 1e300}, {1, 1, 0, 1, 1});
  expect_distribution({.temperature = 1e-300}, {0, 1, 0, 0, 0});
}

TEST(Sampler, KeepsTheTopK) {
  expect_distribution({.temperature = 1, .top_k = 2}, {0, 4, 0, 0, 3});
  expect_distribution({.temperature = 1, .top_k = 99}, {1, 4, 0, 2, 3});
}

TEST(Sampler, KeepsTheTokenThatReachesTopP) {
  expect_distribution({.temperature = 1, .top_p = 0.71}, {0, 4, 0, 2, 3});
  expect_distribution({.temperature = 1, .top_p = 0.69}, {0, 4, 0, 0, 3});
  expect_distribution({.temperature = 1, .top_p = 1e-300}, {0, 1, 0, 0, 0});
}

TEST(Sampler, AppliesTopPToWhatTopKKept) {
  expect_distribution({.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4, 0, 0, 3});
}

TEST(Sampler, TakesTheFirstOfEqualsWhenGreedy) {
  const std::vector<float> tied{-3, -1, -1};
  EXPECT_EQ(Sampler({}).sample(tied), 1);
  EXPECT_EQ(Sampler({.temperature = 5, .top_k = 1}).sample(tied), 1);
}

TEST(Sampler, RefusesLogitsThatAreNoDistribution) {
  Sampler sampler({.temperature = 1});
  EXPECT_THAT([&] { sampler.sample(std::vector{0.0F, std::nanf("")}); }, fails_with<ArgumentError>("token 1", "nan"));
  EXPECT_THAT([&] { sampler.sample(std::vector{infinity}); }, fails_with<ArgumentError>("token 0", "inf"));
  EXPECT_THAT([&] { sampler.sample(std::vector{-infinity}); }, fails_with<ArgumentError>("none of the 1"));
  EXPECT_THAT([&] { sampler.sample({}); }, fails_with<ArgumentError>("none of the 0"));
}

TEST(Sampler, RefusesOptionsOutOfRange) {
  EXPECT_THAT([] { Sampler({.temperature = std::nan("")}); }, fails_with<ArgumentError>("temperature"));
  EXPECT_THAT([] { Sampler({.top_k = -1}); }, fails_with<ArgumentError>("top_k is -1"));
  EXPECT_THAT([] { Sampler({.top_p = 0}); }, fails_with<ArgumentError>("top_p is 0"));
  EXPECT_THAT([] { Sampler({.top_p = 1.5}); }, fails_with<ArgumentError>("top_p is 1.5"));
}

}  // namespace
}  // namespace anymetal::llm
