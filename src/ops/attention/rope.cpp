#include <fmt/core.h>

#include "anymetal/ops.h"
#include "ops/common/result.h"
#include "ops/elementwise/formulas.h"

namespace anymetal {
namespace {

using tensor::Formula;

void require_pairs(const ops::Checks& checks, const Tensor& x) {
  checks.least_rank(x, "x", 1);
  if (x.shape().back() % 2 == 0) return;
  checks.refuse(fmt::format("the last axis of the shape {} must have an even extent", to_string(x.shape())));
}

/// The first or the second element of each pair.
Tensor member(const Tensor& x, RopePairs pairs, bool second) {
  const std::int64_t size = x.shape().back();
  if (pairs == RopePairs::Adjacent) return x.slice(x.rank() - 1, second ? 1 : 0, size, 2);
  return x.slice(x.rank() - 1, second ? size / 2 : 0, second ? size : size / 2);
}

/// Broadcasts a table, whose last axis stays as it is.
Tensor checked_table(const ops::Checks& checks, const Tensor& table, std::string_view name, const Tensor& x) {
  checks.floating(table, name);
  Shape shape = x.shape();
  if (table.rank() == 0 || (table.shape().back() != shape.back() && table.shape().back() != shape.back() / 2)) {
    checks.refuse(fmt::format("'{}' has the shape {}, but its last axis must be as long as that of {}, or half as long",
                              name, to_string(table.shape()), to_string(shape)));
  }
  shape.back() = table.shape().back();
  return checks.broadcast_to(table, name, shape);
}

}  // namespace

Tensor rope(const Tensor& x, const Tensor& cos, const Tensor& sin, RopePairs pairs, const Out& out) {
  const ops::Checks checks("rope", x.device());
  checks.floating(x, "x");
  require_pairs(checks, x);
  const Tensor cosines = checked_table(checks, cos, "cos", x);
  const Tensor sines = checked_table(checks, sin, "sin", x);
  const ops::Result result(checks, out, x.shape(), x.dtype(), {x, cos, sin});
  if (result.is_empty()) return result.finish();

  Formula formula(member(x, pairs, false).shape());
  const auto product = [&](bool of_second, const Tensor& table, bool for_second) {
    const Tensor factors = table.shape() == x.shape() ? member(table, pairs, for_second) : table;
    return formula.call("multiply", DType::Float32,
                        {ops::value_of(checks, formula, member(x, pairs, of_second), DType::Float32),
                         ops::value_of(checks, formula, factors, DType::Float32)});
  };
  for (const bool second : {false, true}) {
    const Formula::Id turned = formula.call(second ? "add" : "subtract", DType::Float32,
                                            {product(second, cosines, second), product(!second, sines, second)});
    formula.store(member(result.target(), pairs, second), ops::convert(formula, turned, x.dtype()));
  }
  ops::emit_formula(std::move(formula));
  return result.finish();
}

Tensor rotate_half(const Tensor& x, const Out& out) {
  const ops::Checks checks("rotate_half", x.device());
  if (x.dtype() == DType::Bool) checks.refuse("it does not take bool; convert it with astype");
  require_pairs(checks, x);
  const ops::Result result(checks, out, x.shape(), x.dtype(), {x});
  const auto half = [](const Tensor& whole, bool second) { return member(whole, RopePairs::Halves, second); };
  Formula formula(half(x, false).shape());
  formula.store(half(result.target(), false), formula.call("negative", x.dtype(), {formula.load(half(x, true))}));
  formula.store(half(result.target(), true), formula.load(half(x, false)));
  ops::emit_formula(std::move(formula));
  return result.finish();
}

}  // namespace anymetal
