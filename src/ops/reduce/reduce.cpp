#include "anymetal/ops/reduce.h"

#include <fmt/core.h>

#include <limits>

#include "anymetal/ops/array.h"
#include "anymetal/views.h"
#include "ops/common/result.h"
#include "ops/reduce/passes.h"
#include "tensor/shapes.h"

namespace anymetal {
namespace {

using ops::Folding;

/// A call's shapes, with the axes that go moved to the end.
class Plan {
 public:
  Plan(std::string_view op, const Tensor& x, const Over& over) : checks_(op, x.device()), x_(x), moved_(x) {
    const std::vector<bool> goes = tensor::chosen_axes(op, over.axes, x.shape());
    Axes order;
    Axes last;
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
      const std::int64_t extent = x.shape()[axis];
      (goes[axis] ? last : order).push_back(static_cast<std::int64_t>(axis));
      if (goes[axis]) count_ *= extent;
      if (!goes[axis]) kept_.push_back(extent);
      if (!goes[axis] || over.keep_axes) shape_.push_back(goes[axis] ? 1 : extent);
    }
    order.insert(order.end(), last.begin(), last.end());
    moved_ = transpose(x, order);
  }

  /// How many elements go into each result.
  std::int64_t count() const { return count_; }

  const Plan& with_elements() const {
    if (count_ > 0) return *this;
    checks_.refuse(fmt::format("the shape {} has no element on an axis that is reduced", to_string(x_.shape())));
  }

  struct Recipe {
    Folding folding;
    DType dtype;
    Input of_nothing = 0;
    bool averages = false;
    bool squares = false;
  };

  Tensor fold(const Recipe& recipe, const Out& out) const {
    const ops::Result result(checks_, out, shape_, recipe.dtype, {x_});
    if (count_ == 0) {
      assign(result.target(), recipe.of_nothing);
    } else if (!result.is_empty()) {
      ops::emit_reduction({moved_, recipe.squares ? std::optional(moved_) : std::nullopt,
                           result.target().reshape(kept_), recipe.folding,
                           recipe.averages ? static_cast<double>(count_) : 1});
    }
    return result.finish();
  }

  Tensor find(Folding folding, const Over& over, const Out& out) const {
    if (over.axes && over.axes->size() != 1) {
      checks_.refuse(fmt::format("it takes one axis or none, but got {}", to_string(*over.axes)));
    }
    const bool is_narrow =
        out && out->dtype() == DType::Int32 && count_ - 1 <= std::numeric_limits<std::int32_t>::max();
    const ops::Result result(checks_, out, shape_, is_narrow ? DType::Int32 : DType::Int64, {x_});
    if (!result.is_empty()) {
      ops::emit_find_extreme(
          {over.axes ? moved_ : reshape(x_, {-1}), std::nullopt, result.target().reshape(kept_), folding});
    }
    return result.finish();
  }

 private:
  ops::Checks checks_;
  Tensor x_;
  Tensor moved_;
  Shape kept_;
  Shape shape_;  // Of the result.
  std::int64_t count_ = 1;
};

DType total_type(DType dtype) {
  if (is_floating(dtype)) return dtype;
  return is_signed_integer(dtype) || dtype == DType::Bool ? DType::Int64 : DType::UInt64;
}

Tensor average(std::string_view op, const Tensor& x, const Over& over, bool squares, const Out& out) {
  const Plan plan(op, x, over);
  const bool is_exact =
      !is_floating(x.dtype()) && size_of(x.dtype()) * (squares ? 2 : 1) <= 4 && plan.count() >> 31 == 0;
  return plan.fold({.folding = is_exact ? Folding::IntegerSum : Folding::FloatSum,
                    .dtype = is_floating(x.dtype()) ? x.dtype() : DType::Float32,
                    .of_nothing = std::numeric_limits<double>::quiet_NaN(),
                    .averages = true,
                    .squares = squares},
                   out);
}

}  // namespace

Tensor sum(const Tensor& x, const Over& over, const Out& out) {
  const Folding folding = is_floating(x.dtype()) ? Folding::FloatSum : Folding::IntegerSum;
  return Plan("sum", x, over).fold({folding, total_type(x.dtype())}, out);
}

Tensor prod(const Tensor& x, const Over& over, const Out& out) {
  const Folding folding = is_floating(x.dtype()) ? Folding::FloatProduct : Folding::IntegerProduct;
  return Plan("prod", x, over).fold({folding, total_type(x.dtype()), 1}, out);
}

Tensor mean(const Tensor& x, const Over& over, const Out& out) {
  return average("mean", x, over, false, out);
}

Tensor mean_of_squares(const Tensor& x, const Over& over, const Out& out) {
  return average("mean_of_squares", x, over, true, out);
}

Tensor min(const Tensor& x, const Over& over, const Out& out) {
  return Plan("min", x, over).with_elements().fold({Folding::Min, x.dtype()}, out);
}

Tensor max(const Tensor& x, const Over& over, const Out& out) {
  return Plan("max", x, over).with_elements().fold({Folding::Max, x.dtype()}, out);
}

Tensor all(const Tensor& x, const Over& over, const Out& out) {
  return Plan("all", x, over).fold({Folding::All, DType::Bool, true}, out);
}

Tensor any(const Tensor& x, const Over& over, const Out& out) {
  return Plan("any", x, over).fold({Folding::Any, DType::Bool, false}, out);
}

Tensor argmin(const Tensor& x, const Over& over, const Out& out) {
  return Plan("argmin", x, over).with_elements().find(Folding::Min, over, out);
}

Tensor argmax(const Tensor& x, const Over& over, const Out& out) {
  return Plan("argmax", x, over).with_elements().find(Folding::Max, over, out);
}

}  // namespace anymetal
