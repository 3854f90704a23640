#include "models/llama/rope.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace anymetal::llm {

std::vector<double> rope_frequencies(std::int64_t head_size, double base, double slowdown) {
  std::vector<double> frequencies;
  for (std::int64_t i = 0; i < head_size; i += 2) {
    frequencies.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(head_size)) / slowdown);
  }
  return frequencies;
}

void Llama3Scaling::apply(std::span<double> frequencies) const {
  for (double& frequency : frequencies) {
    const double turns = original_context_length * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low_turns) / (high_turns - low_turns), 0.0, 1.0);
    frequency = std::lerp(frequency / factor, frequency, kept);
  }
}

void YarnScaling::apply(double base, Config& config) const {
  const auto size = static_cast<double>(config.head_size);
  const auto pair_that_turns = [&](double turns) {
    return size * std::log(original_context_length / (2 * std::numbers::pi * turns)) / (2 * std::log(base));
  };
  const double first = std::max(std::floor(pair_that_turns(high_turns)), 0.0);
  const double last = std::min(std::ceil(pair_that_turns(low_turns)), size - 1);
  config.rope_frequencies = rope_frequencies(config.head_size, base);
  double pair = 0;
  for (double& frequency : config.rope_frequencies) {
    const double slowed = std::clamp((pair++ - first) / (last == first ? 0.001 : last - first), 0.0, 1.0);
    frequency = std::lerp(frequency, frequency / factor, slowed);
  }
  config.rope_gain = gain.value_or(1 + 0.1 * std::log(std::max(factor, 1.0)));
  constexpr double longest = std::numeric_limits<std::int32_t>::max();
  config.context_length =
      std::max(config.context_length, static_cast<std::int64_t>(std::min(factor * original_context_length, longest)));
}

Rope make_rope(const Device& device, const Config& config, std::int64_t capacity) {
  std::vector<float> table;
  table.reserve(static_cast<std::size_t>(capacity * config.head_size));
  for (std::int64_t position = 0; position < capacity; ++position) {
    for (const double frequency : config.rope_frequencies) {
      // In float32 an angle would be off by a thousandth of a radian at position 20,000.
      const double angle = static_cast<double>(position) * frequency;
      table.push_back(static_cast<float>(config.rope_gain * std::cos(angle)));
      table.push_back(static_cast<float>(config.rope_gain * std::sin(angle)));
    }
  }
  Rope rope{Tensor::from_host(device, table, {capacity, config.head_size / 2, 2}), config.rope_pairs};
  rope.table.buffer().freeze();
  return rope;
}

}  // namespace anymetal::llm
