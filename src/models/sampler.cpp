#include "anymetal/llm/sampler.h"

#include <limits>

#include "support/fail.h"

namespace anymetal::llm {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

std::uint64_t system_seed() {
  std::random_device source;
  const std::uint64_t high = source();
  return high << 32 | source();
}

Token likeliest_token(std::span<const float> logits) {
  std::size_t best = 0;
  float largest = -infinity;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (!(logits[i] < infinity)) fail<ArgumentError>("cannot sample: the logit of token {} is {}", i, logits[i]);
    if (logits[i] > largest) {
      best = i;
      largest = logits[i];
    }
  }
  if (largest == -infinity) fail<ArgumentError>("cannot sample: none of the {} logits is finite", logits.size());
  return static_cast<Token>(best);
}

}  // namespace

Sampler::Sampler(const SamplingOptions& options)
    : options_{options.temperature, options.top_k, options.top_p},
      random_(options.seed ? *options.seed : system_seed()) {
  options_.validate();
  for (std::size_t i = 0; i < uniforms_.size(); ++i) advance();
}

Token Sampler::sample(std::span<const float> logits) {
  const Token likeliest = likeliest_token(logits);
  if (is_greedy()) return likeliest;
  const Token token = sample_on_host(logits, uniforms_[0], options_);
  advance();
  return token;
}

void Sampler::advance() {
  // The standard's distributions differ between libraries; its engines do not.
  uniforms_ = {uniforms_[1], static_cast<float>(random_() >> 40) * 0x1p-24F};
}

}  // namespace anymetal::llm
