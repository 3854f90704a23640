#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "backend/cpu/cpu_backend.h"
#include "ops/common/highway.h"
#include "ops/common/tuned.h"
#include "ops/linear/linear.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/linear/linear_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/linear/dot_cpu-inl.h"
#include "ops/linear/offset_dot_cpu-inl.h"
#include "ops/linear/super_dot_cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {
namespace {

/// As many as leave registers for their integer and float sums.
constexpr int tile_tokens = lanes == 16 ? 8 : 4;
/// So many staged tokens stay in the L2 cache while the weights pass them.
constexpr std::int64_t pass_tokens = 64;

HWY_INLINE Floats silu(Floats x) {
  const Floats power = exp_of_negative(hn::Neg(hn::Abs(x)));
  const Floats one = hn::Set(floats, 1.0F);
  return hn::Div(hn::Mul(x, hn::IfThenElse(hn::Lt(x, hn::Zero(floats)), power, one)), hn::Add(one, power));
}

/// The context's addresses are in the order of `LinearProblem::operands`.
template <class Dot>
class Linear {
 public:
  using Staged = typename Dot::Staged;

  Linear(const cpu::NativeContext& context, const WeightLayout& layout, const CpuLinearArguments& arguments)
      : context_(context),
        tokens_(arguments.tokens),
        rows_(arguments.rows),
        columns_(arguments.columns),
        residual_step_(arguments.has_bias ? 0 : rows_),
        epsilon_(arguments.epsilon),
        panel_value_bytes_(layout.panel_value_bytes()),
        panel_scale_bytes_(layout.panel_scale_bytes()),
        staged_count_(columns_ / Dot::columns_per_staged),
        staged_(new Staged[tokens_ * staged_count_]) {}

  /// Applies the norm, and converts the tokens to what the inner loop reads.
  void stage(std::int64_t first_token, std::int64_t end_token) {
    const float* norm_weight = context_.address<float>(4);
    std::vector<float> weighted(norm_weight != nullptr ? columns_ : 0);
    for (std::int64_t token = first_token; token < end_token; ++token) {
      const float* x = context_.address<float>(5) + token * columns_;
      float factor = 1;
      if (norm_weight != nullptr) {
        const float squares = weigh(x, norm_weight, weighted.data());
        // NaN rather than a silent 0 if the squares overflowed.
        factor = 1 / std::sqrt(squares / static_cast<float>(columns_) + epsilon_) + squares * 0;
        x = weighted.data();
      }
      Staged* staged = &staged_[token * staged_count_];
      for (std::int64_t i = 0; i < staged_count_; ++i) Dot::stage(x + i * Dot::columns_per_staged, factor, staged[i]);
    }
  }

  void multiply(std::int64_t first_panel, std::int64_t end_panel) const {
    const std::int64_t end_row = std::min(rows_, end_panel * cpu_panel_rows);
    for (std::int64_t pass = 0; pass < tokens_; pass += pass_tokens) {
      const std::int64_t end_token = std::min(tokens_, pass + pass_tokens);
      for (std::int64_t row = first_panel * cpu_panel_rows; row < end_row; row += lanes) {
        std::int64_t token = pass;
        for (; token + tile_tokens <= end_token; token += tile_tokens) multiply_tile<tile_tokens>(row, token);
        for (; token < end_token; ++token) multiply_tile<1>(row, token);
      }
    }
  }

 private:
  /// Returns the sum of the squares of `x`.
  float weigh(const float* x, const float* weight, float* weighted) const {
    Floats vector_squares = hn::Zero(floats);
    std::int64_t i = 0;
    for (; i + lanes <= columns_; i += lanes) {
      const Floats values = load_floats(x + i);
      vector_squares = hn::MulAdd(values, values, vector_squares);
      hn::StoreU(hn::Mul(values, load_floats(weight + i)), floats, weighted + i);
    }
    float squares = sum_of(vector_squares);
    for (; i < columns_; ++i) {
      squares += x[i] * x[i];
      weighted[i] = x[i] * weight[i];
    }
    return squares;
  }

  /// `matrix` is the index of its values among the addresses. Its scales follow them.
  template <int tokens>
  HWY_NOINLINE void products(std::size_t matrix, std::int64_t row, std::int64_t token,
                             Floats (&results)[tokens]) const {
    const std::int64_t panel = row / cpu_panel_rows;
    const PanelSlice slice{context_.address<std::byte>(matrix) + panel * panel_value_bytes_,
                           context_.address<std::byte>(matrix + 1) + panel * panel_scale_bytes_, row % cpu_panel_rows};
    Floats sums[tokens];
#pragma GCC unroll 8
    for (int t = 0; t < tokens; ++t) sums[t] = hn::Zero(floats);
    Dot::multiply(slice, &staged_[token * staged_count_], staged_count_, sums);
#pragma GCC unroll 8
    for (int t = 0; t < tokens; ++t) results[t] = sums[t];
  }

  template <int tokens>
  void multiply_tile(std::int64_t row, std::int64_t token) const {
    Floats results[tokens];
    products(0, row, token, results);
    if (context_.addresses[2] != nullptr) {
      Floats gates[tokens];
      products(2, row, token, gates);
      for (int t = 0; t < tokens; ++t) results[t] = hn::Mul(results[t], silu(gates[t]));
    }
    for (int t = 0; t < tokens; ++t) store(results[t], token + t, row);
  }

  HWY_INLINE void store(Floats results, std::int64_t token, std::int64_t row) const {
    const float* residual = context_.address<float>(6);
    if (residual != nullptr) residual += token * residual_step_ + row;
    float* out = context_.address<float>(7) + token * rows_ + row;
    if (rows_ - row >= lanes) {
      hn::StoreU(residual != nullptr ? hn::Add(results, load_floats(residual)) : results, floats, out);
      return;
    }
    float values[lanes];
    hn::StoreU(results, floats, values);
    for (std::int64_t i = 0; i < rows_ - row; ++i) out[i] = values[i] + (residual != nullptr ? residual[i] : 0);
  }

  const cpu::NativeContext& context_;
  std::int64_t tokens_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t residual_step_;
  float epsilon_;
  std::size_t panel_value_bytes_;
  std::size_t panel_scale_bytes_;
  std::int64_t staged_count_;
  std::unique_ptr<Staged[]> staged_;
};

template <class Dot>
void run_with(const cpu::NativeContext& context, const WeightLayout& layout, const CpuLinearArguments& arguments) {
  Linear<Dot> linear(context, layout, arguments);
  context.pool.parallel_ranges(arguments.tokens,
                               [&](std::int64_t begin, std::int64_t end) { linear.stage(begin, end); });
  context.pool.parallel_ranges(layout.panels(),
                               [&](std::int64_t begin, std::int64_t end) { linear.multiply(begin, end); });
}

}  // namespace

void run_linear(const cpu::NativeContext& context, const WeightLayout& layout, const CpuLinearArguments& arguments) {
  switch (layout.format) {
    case WeightFormat::F32:
      return run_with<DenseDot<float>>(context, layout, arguments);
    case WeightFormat::F16:
      return run_with<DenseDot<hwy::float16_t>>(context, layout, arguments);
    case WeightFormat::BF16:
      return run_with<DenseDot<hwy::bfloat16_t>>(context, layout, arguments);
    case WeightFormat::Q8_0:
      return run_with<QuantizedDot<WeightFormat::Q8_0>>(context, layout, arguments);
    case WeightFormat::Q4_0:
      return run_with<QuantizedDot<WeightFormat::Q4_0>>(context, layout, arguments);
    case WeightFormat::Q4_1:
      return run_with<OffsetDot<WeightFormat::Q4_1>>(context, layout, arguments);
    case WeightFormat::Q5_0:
      return run_with<OffsetDot<WeightFormat::Q5_0>>(context, layout, arguments);
    case WeightFormat::Q5_1:
      return run_with<OffsetDot<WeightFormat::Q5_1>>(context, layout, arguments);
    case WeightFormat::Q4_K:
      return run_with<OffsetDot<WeightFormat::Q4_K>>(context, layout, arguments);
    case WeightFormat::Q5_K:
      return run_with<OffsetDot<WeightFormat::Q5_K>>(context, layout, arguments);
    case WeightFormat::Q6_K:
      return run_with<Q6KDot>(context, layout, arguments);
  }
}

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anymetal::ops {

HWY_EXPORT(run_linear);

bool emit_cpu_linear(const LinearProblem& problem) {
  if (!problem.has_one_format()) return false;
  emit_native<cpu::NativeContext>(
      problem.x.device(), "linear",
      {{problem.weights.values()},
       {problem.weights.scales()},
       {problem.gate_values()},
       {problem.gate_scales()},
       {problem.norm_weight},
       {problem.x},
       {problem.residual},
       {problem.out, Access::ReadWrite}},
      [layout = WeightLayout::of(problem.weights),
       arguments =
           CpuLinearArguments{problem.arguments, problem.residual && problem.residual->size() < problem.out.size()}](
          const cpu::NativeContext& context) { HWY_DYNAMIC_DISPATCH(run_linear)(context, layout, arguments); });
  return true;
}

}  // namespace anymetal::ops
#endif
