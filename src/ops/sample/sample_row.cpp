#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "ops/sample/sample.h"

namespace anymetal::ops {
namespace {

/// The candidates of a row from the likeliest down. Only as many are sorted as a search gets to.
class Ranking {
 public:
  Ranking(std::span<const float> logits, float largest, const SampleArguments& arguments)
      : largest_(largest), temperature_(arguments.temperature) {
    const float least = std::max(largest - float{sample_depth} * temperature_, std::numeric_limits<float>::lowest());
    candidates_.reserve(logits.size());
    for (std::size_t i = 0; i < logits.size(); ++i) {
      if (logits[i] >= least) candidates_.push_back({logits[i], static_cast<std::int32_t>(i)});
    }
    if (arguments.top_k >= candidates_.size()) return;
    std::ranges::nth_element(candidates_, candidates_.begin() + arguments.top_k, is_likelier);
    candidates_.resize(arguments.top_k);
  }

  double total() const {
    double sum = 0;
    for (const Candidate& candidate : candidates_) sum += weight_of(candidate);
    return sum;
  }

  struct Stop {
    std::int32_t index;
    double sum;
  };

  /// The first candidate at which the weights add up to `target`, or else the last.
  Stop reach(double target) {
    Stop stop{};
    for (std::size_t i = 0; i < candidates_.size() && (i == 0 || stop.sum < target); ++i) {
      if (i == sorted_) sort_more();
      stop = {candidates_[i].index, stop.sum + weight_of(candidates_[i])};
    }
    return stop;
  }

 private:
  struct Candidate {
    float logit;
    std::int32_t index;
  };

  static constexpr auto is_likelier = [](const Candidate& a, const Candidate& b) {
    return a.logit > b.logit || (a.logit == b.logit && a.index < b.index);
  };

  float weight_of(const Candidate& candidate) const { return std::exp((candidate.logit - largest_) / temperature_); }

  void sort_more() {
    const auto begin = candidates_.begin() + static_cast<std::ptrdiff_t>(sorted_);
    sorted_ = std::min(candidates_.size(), 8 * sorted_ + 64);
    const auto end = candidates_.begin() + static_cast<std::ptrdiff_t>(sorted_);
    std::nth_element(begin, end, candidates_.end(), is_likelier);
    std::sort(begin, end, is_likelier);
  }

  float largest_;
  float temperature_;
  std::vector<Candidate> candidates_;
  std::size_t sorted_ = 0;
};

}  // namespace

std::int32_t sample_row(const float* logits, float uniform, const SampleArguments& arguments) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::span row(logits, arguments.length);
  float largest = -infinity;
  for (const float logit : row) {
    if (!(logit < infinity)) return -1;
    largest = std::max(largest, logit);
  }
  if (largest == -infinity || std::isnan(uniform) || uniform < 0 || uniform >= 1) return -1;
  Ranking ranking(row, largest, arguments);
  const double kept = arguments.top_p < 1 ? ranking.reach(arguments.top_p * ranking.total()).sum : ranking.total();
  return ranking.reach(std::nextafter(uniform * kept, 2 * kept)).index;
}

}  // namespace anymetal::ops
