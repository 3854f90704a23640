#include "ops/reduce/passes.h"

#include <algorithm>
#include <bit>

#include "anymetal/views.h"
#include "ops/common/kernels.h"
#include "ops/common/teams.h"
#include "ops/common/tuned.h"
#include "ops/reduce/dense.h"
#include "support/arithmetic.h"

namespace anymetal::ops {
namespace {

/// Joins the folded axes where the strides allow it, and puts the longest last, which leaves the least for another
/// pass.
Reduction with_fewest_axes(Reduction reduction) {
  const auto kept = static_cast<std::ptrdiff_t>(reduction.out.rank());
  const auto folded = [&](const Shape& list) { return Shape(list.begin() + kept, list.end()); };
  IndexSpace space(folded(reduction.x.shape()));
  space.add({0, folded(reduction.x.strides())});
  if (reduction.factors) space.add({0, folded(reduction.factors->strides())});
  space.simplify(0);

  const auto regroup = [&](const Tensor& tensor, const Shape& steps) {
    Shape shape = reduction.out.shape();
    Shape strides(tensor.strides().begin(), tensor.strides().begin() + kept);
    shape.insert(shape.end(), space.extents().begin(), space.extents().end());
    strides.insert(strides.end(), steps.begin(), steps.end());
    const Tensor view = tensor.as_strided(shape, strides, tensor.offset());
    if (steps.empty()) return expand_dims(view, -1);
    return swapaxes(view, kept + (std::ranges::max_element(space.extents()) - space.extents().begin()), -1);
  };
  reduction.x = regroup(reduction.x, space.operands()[0].strides);
  if (reduction.factors) reduction.factors = regroup(*reduction.factors, space.operands()[1].strides);
  return reduction;
}

/// One dispatch over the last axis. In `x`, `second` and `out` all the other axes agree.
class Pass {
 public:
  Pass(const Tensor& x, const std::optional<Tensor>& second)
      : x_(x), second_(second), length_(second.value_or(x).shape().back()) {
    part_length_ = ceil_div(length_, teams(std::nullopt).useful_parts());
  }

  std::int64_t part_length() const { return part_length_; }
  std::int64_t parts() const { return ceil_div(length_, part_length_); }

  /// For the result of each part.
  Tensor make_partials(DType dtype) const {
    Shape shape = x_.shape();
    shape.back() = parts();
    return Tensor::empty(x_.device(), shape, dtype);
  }

  void emit(std::string_view kernel, const Tensor& out, Folding folding, double divisor = 1) const {
    const ReduceArguments arguments{.length = length_,
                                    .step = x_.strides().back(),
                                    .second_step = second_step(),
                                    .part_length = part_length_,
                                    .part_step = out.strides().back(),
                                    .folding = folding,
                                    .result_type = type_code(out),
                                    .divisor = static_cast<float>(divisor)};
    const auto operands = [&](const Walk& walk) {
      return std::vector<Operand>{x_, bound_if(second_), out, Argument::bytes_of(walk), Argument::bytes_of(arguments)};
    };
    teams(out).emit("reduce/reduce.metal", kernel, {{"input_type", type_code(x_)}, {"has_second", second_.has_value()}},
                    operands, parts());
  }

 private:
  std::int64_t second_step() const { return second_ ? second_->strides().back() : 0; }

  Teams teams(const std::optional<Tensor>& out) const {
    IndexSpace rows(rows_along(x_.shape(), x_.rank() - 1));
    rows.add(x_);
    second_ ? rows.add(*second_) : rows.add_counter();
    if (out) rows.add(*out);
    rows.simplify(0);
    return {x_.device(), std::move(rows), length_, {x_.strides().back(), second_step()}};
  }

  Tensor x_;
  std::optional<Tensor> second_;
  std::int64_t length_;
  std::int64_t part_length_;
};

DType partial_type(const Reduction& reduction) {
  using enum Folding;
  if (reduction.folding == FloatSum || reduction.folding == FloatProduct) return DType::Float32;
  return reduction.folding == IntegerSum || reduction.folding == IntegerProduct ? DType::Int64 : reduction.out.dtype();
}

}  // namespace

double share_of_divisor(const Reduction& reduction, std::int64_t part_length) {
  const bool divides = reduction.folding == Folding::FloatSum && reduction.divisor > 1;
  return static_cast<double>(divides ? std::bit_ceil(static_cast<std::uint64_t>(part_length)) : 1);
}

void emit_reduction(const Reduction& reduction) {
  const Reduction simplified = with_fewest_axes(reduction);
  if (emit_dense_reduction(simplified)) return;
  const auto& [x, factors, out, folding, divisor] = simplified;
  const Pass pass(x, factors);
  if (pass.parts() == 1 && x.rank() == out.rank() + 1)
    return pass.emit("reduce", expand_dims(out, -1), folding, divisor);
  const double share = share_of_divisor(simplified, pass.part_length());
  const Tensor partials = pass.make_partials(partial_type(reduction));
  pass.emit("reduce", partials, folding, share);
  emit_reduction({partials, std::nullopt, out, folding, divisor / share});
}

void emit_find_extreme(const Reduction& reduction) {
  if (emit_tuned(reduction.x.device(), reduction, {{backend::Kind::Cpu, emit_cpu_argmax}})) return;
  std::optional<Tensor> candidates;
  while (true) {
    const Pass pass(reduction.x, candidates);
    const bool is_last = pass.parts() == 1;
    candidates = is_last ? expand_dims(reduction.out, -1) : pass.make_partials(DType::Int64);
    pass.emit("find_extreme", *candidates, reduction.folding);
    if (is_last) return;
  }
}

}  // namespace anymetal::ops
