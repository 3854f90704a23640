#pragma once

#include <random>
#include <vector>

#include "anymetal/anymetal.h"

namespace anymetal::testing {

inline constexpr std::array weight_formats{WeightFormat::F32,  WeightFormat::F16,  WeightFormat::BF16,
                                           WeightFormat::Q8_0, WeightFormat::Q4_0, WeightFormat::Q4_K,
                                           WeightFormat::Q6_K, WeightFormat::Q4_1, WeightFormat::Q5_0,
                                           WeightFormat::Q5_1, WeightFormat::Q5_K};

/// Seeded inputs for ops: two of these give the same values on any two devices.
class Inputs {
 public:
  explicit Inputs(Device device) : device_(device) {}

  Tensor tensor(const Shape& shape) {
    const Tensor result = Tensor::empty(device_, shape, DType::Float32);
    result.write(std::as_bytes(std::span<const float>(numbers(result.size()))));
    return result;
  }

  WeightMatrix matrix(std::int64_t rows, std::int64_t columns, WeightFormat format) {
    const std::vector<float> weights = numbers(rows * columns);
    const std::array parts{HostMatrix{WeightFormat::F32, rows, columns, std::as_bytes(std::span(weights))}};
    return {device_, parts, format};
  }

  /// With all of its options.
  Tensor fused_linear(std::int64_t tokens, WeightFormat format) {
    constexpr std::int64_t rows = 37;
    const std::int64_t columns = 3 * std::max<std::int64_t>(32, block_weights(format));
    const LinearOptions options{RmsNorm{tensor({columns}), 1e-5F}, matrix(rows, columns, format),
                                tensor({tokens, rows})};
    const Tensor x = tensor({tokens, columns});
    return linear(x, matrix(rows, columns, format), options);
  }

  /// In calls of at most `chunk` tokens.
  Tensor attention(std::int64_t tokens, DType cached, std::int64_t chunk = 32) {
    constexpr std::int64_t capacity = 32;
    constexpr std::int64_t head_size = 64;
    const Shape cache_shape{2, capacity, head_size};
    const KvCache cache{Tensor::zeros(device_, cache_shape, cached), Tensor::zeros(device_, cache_shape, cached)};
    const Rope rope{tensor({capacity, head_size / 2, 2}), RopePairs::Halves};
    const Tensor all = tensor({tokens, 14 * head_size});
    std::vector<Tensor> results;
    for (std::int64_t first = 0; first < tokens; first += chunk) {
      const auto heads = [&](std::int64_t begin, std::int64_t end) {
        return all.slice(0, first, std::min(first + chunk, tokens)).slice(1, begin * head_size, end * head_size);
      };
      const Tensor position = Tensor::empty(device_, {1}, DType::Int32);
      position.write(std::as_bytes(std::span<const std::int32_t>(std::array{static_cast<std::int32_t>(first)})));
      results.push_back(cached_attention(heads(0, 10), heads(10, 12), heads(12, 14), position, rope, cache));
    }
    return concatenate(results, 0);
  }

  bool is_tuned() const { return device_.options().tuned.value(); }

 private:
  std::vector<float> numbers(std::int64_t count) {
    std::vector<float> values(static_cast<std::size_t>(count));
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random_);
    return values;
  }

  Device device_;
  std::mt19937 random_{1};
};

}  // namespace anymetal::testing
