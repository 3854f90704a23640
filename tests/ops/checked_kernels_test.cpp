#include <fmt/core.h>
#include <gtest/gtest.h>

#include "backend/cpu/checker/checked_kernel.h"
#include "conformance/forwarding_backend.h"
#include "ops/common/kernels.h"
#include "ops/every_op.h"
#include "ops/inputs.h"
#include "ops/linear/arguments.h"
#include "ops/weights/layout.h"

namespace anymetal::testing {
namespace {

/// Has the CPU run the kernels, and the layouts of weights, that a GPU would.
class PosingAsGpu final : public ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;

  backend::Kind kind() const override { return backend::Kind::Metal; }
  bool can_transfer(const backend::Command& /*command*/) const override { return false; }
};

/// Only CUDA's version of `linear` launches these.
void call_matmul_stages(const Device& device) {
  constexpr std::int64_t tokens = 3;
  constexpr std::int64_t rows = 5;
  constexpr std::int64_t columns = 768;
  const Argument sizes = Argument::bytes_of(LinearArguments{tokens, rows, columns, 1e-5F});
  const auto stage = [&](std::string_view name, const Constants& constants) {
    return ops::built_in(device, "linear/matmul_stages.metal", name, constants);
  };
  Inputs inputs(device);
  const Tensor factors = inputs.tensor({tokens});
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
    call(stage(fmt::format("stage_tokens_{}", name_of(dtype)), {{"has_norm", true}, {"has_remainders", true}}),
         {inputs.tensor({tokens, columns}), inputs.tensor({columns}),
          Tensor::empty(device, {2 * tokens, columns}, dtype), factors, sizes},
         {.groups = {tokens}, .group_size = {256}});
  }
  const WeightMatrix matrix = inputs.matrix(rows, columns, WeightFormat::Q4_K);
  call(stage("dequantize", ops::matrix_constants(matrix)),
       {matrix.values(), matrix.scales(), Tensor::empty(device, {rows, columns}, DType::Float16), sizes, 0},
       {.threads = {columns / 8, rows}});
  const Tensor products = inputs.tensor({2 * tokens, rows});
  call(stage("finish", {{"has_gate", true}, {"has_residual", true}, {"has_remainders", true}}),
       {products, products, factors, inputs.tensor({tokens, rows}), inputs.tensor({tokens, rows}), sizes},
       {.threads = {rows, tokens}});
}

TEST(BuiltInKernels, AllAreCleanUnderTheChecker) {
  if (!cpu::can_check_kernels) GTEST_SKIP() << "only Linux can check inside a kernel";
  const Device device =
      open_wrapped("cpu", {.check = true}, [](auto real) { return std::make_unique<PosingAsGpu>(std::move(real)); });
  const Capture capture(device);
  call_llama_ops(device);
  call_general_ops(device);
  call_matmul_stages(device);
  device.synchronize();

  for (const Finding& warning : device.take_warnings()) ADD_FAILURE() << warning.text();
  std::set<std::string> ran;
  for (const KernelTime& time : capture.summary()) ran.insert(time.name);
  EXPECT_EQ(ran, built_in_msl_kernels());
}

}  // namespace
}  // namespace anymetal::testing
