#include "anymetal/llm/sampler.h"

#include <algorithm>
#include <cmath>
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
    : options_(options), random_(options.seed ? *options.seed : system_seed()) {
  if (!std::isfinite(options.temperature) || options.temperature < 0) {
    fail<ArgumentError>("temperature is {}, but it must be finite and at least 0", options.temperature);
  }
  if (options.top_k < 0) fail<ArgumentError>("top_k is {}, but it must be at least 0", options.top_k);
  if (!(options.top_p > 0 && options.top_p <= 1)) {
    fail<ArgumentError>("top_p is {}, but it must be above 0 and at most 1", options.top_p);
  }
}

Token Sampler::sample(std::span<const float> logits) {
  const Token likeliest = likeliest_token(logits);
  if (is_greedy()) return likeliest;

  candidates_.resize(logits.size());
  for (std::size_t i = 0; i < logits.size(); ++i) candidates_[i] = {logits[i], static_cast<Token>(i)};
  keep_top_k();
  return draw(keep_top_p(weigh(logits[static_cast<std::size_t>(likeliest)])));
}

// A total order, so that a seed gives the same tokens with every standard library.
bool Sampler::likelier(const Candidate& a, const Candidate& b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
}

void Sampler::keep_top_k() {
  if (options_.top_k == 0 || options_.top_k >= std::ssize(candidates_)) return;
  const auto end = candidates_.begin() + options_.top_k;
  std::partial_sort(candidates_.begin(), end, candidates_.end(), likelier);
  candidates_.erase(end, candidates_.end());
}

double Sampler::weigh(float largest_logit) {
  double total = 0;
  for (Candidate& candidate : candidates_) {
    candidate.score = std::exp(static_cast<float>((candidate.score - largest_logit) / options_.temperature));
    total += candidate.score;
  }
  return total;
}

double Sampler::keep_top_p(double total) {
  if (options_.top_p == 1) return total;
  // Candidates below this weigh less than the discarded share even together. That leaves few to sort.
  const double negligible = (1 - options_.top_p) * total / static_cast<double>(candidates_.size());
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.score < negligible; });
  std::sort(candidates_.begin(), candidates_.end(), likelier);

  double kept = 0;
  std::size_t count = 0;
  while (count < candidates_.size() && kept < options_.top_p * total) kept += candidates_[count++].score;
  candidates_.resize(count);
  return kept;
}

Token Sampler::draw(double total) {
  // The standard's distributions differ between libraries; its engines do not.
  const double target = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  double sum = 0;
  Token chosen = 0;
  for (const Candidate& candidate : candidates_) {
    if (candidate.score == 0) continue;
    chosen = candidate.token;
    sum += candidate.score;
    if (sum > target) break;
  }
  return chosen;
}

}  // namespace anymetal::llm
