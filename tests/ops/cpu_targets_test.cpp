// The Python tests check the MSL kernels, and the best instruction set of this machine, against NumPy. These hold the
// other instruction sets to the MSL kernels.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "ops/common/highway.h"
#include "ops/inputs.h"

#include <hwy/targets.h>

namespace anymetal::testing {
namespace {

double relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected[i], 2);
    norm += std::pow(expected[i], 2);
  }
  return std::sqrt(error / norm);
}

void expect_every_target_matches(const std::function<Tensor(Inputs)>& op, double tolerance) {
  const std::vector<float> expected = op(Inputs(Device::open("cpu", {.tuned = false}))).to_vector<float>();
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const std::vector<float> actual = op(Inputs(Device::open("cpu", {.tuned = true}))).to_vector<float>();
    EXPECT_LT(relative_error(actual, expected), tolerance) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(CpuTargets, Linear) {
  for (const WeightFormat format : weight_formats) {
    SCOPED_TRACE(name_of(format));
    expect_every_target_matches([&](Inputs inputs) { return inputs.fused_linear(11, format); },
                                is_quantized(format) ? 1e-2 : 1e-5);
  }
}

TEST(CpuTargets, Matmul) {
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
    expect_every_target_matches(
        [&](Inputs inputs) {
          const Tensor x = astype(inputs.tensor({2, 300, 45}), dtype);
          const Tensor square = matmul(swapaxes(x, 1, 2), x);
          return astype(matmul(x, swapaxes(square, 1, 2)), DType::Float32);
        },
        dtype == DType::Float32 ? 1e-6 : 1e-3);
  }
}

TEST(CpuTargets, Attention) {
  expect_every_target_matches([](Inputs inputs) { return inputs.attention(19, DType::Float32); }, 1e-5);
  // With few tokens at a time, the MSL kernel does not round its queries to float16.
  expect_every_target_matches(
      [](Inputs inputs) { return inputs.attention(19, DType::Float16, inputs.is_tuned() ? 19 : 7); }, 1e-4);
}

}  // namespace
}  // namespace anymetal::testing
