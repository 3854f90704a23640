#include <algorithm>

#include "ops/elementwise/formulas.h"
#include "program/steps.h"
#include "tensor/footprint.h"

namespace anymetal::program {
namespace {

using tensor::Formula;

/// Whether no thread of a joint kernel would touch an element that another writes.
bool can_share_threads(const tensor::Node& first, const tensor::Node& second) {
  return std::ranges::all_of(first.operands, [&](const tensor::NodeOperand& one) {
    return std::ranges::all_of(second.operands, [&](const tensor::NodeOperand& other) {
      return (one.access == Access::Read && other.access == Access::Read) ||
             tensor::is_same_or_apart(one.tensor, other.tensor);
    });
  });
}

std::optional<Formula> join(const tensor::Node& first, const tensor::Node& second) {
  if (!first.formula || !second.formula || first.formula->shape() != second.formula->shape()) return std::nullopt;
  if (!can_share_threads(first, second)) return std::nullopt;
  Formula joined = *first.formula;
  const std::vector<Formula::Id> values = joined.splice(*second.formula, [&](const Tensor& input) {
    for (const Formula::Store& store : first.formula->stores()) {
      if (tensor::is_same_view(store.tensor, input)) return store.value;
    }
    return joined.load(input);
  });
  for (std::size_t i = 0; i < values.size(); ++i) joined.store(second.formula->stores()[i].tensor, values[i]);
  if (!ops::fits_one_kernel(joined)) return std::nullopt;
  return joined;
}

}  // namespace

Steps with_neighbours_joined(Steps steps) {
  Steps result;
  for (tensor::Node& step : steps) {
    if (std::optional<Formula> joined = result.empty() ? std::nullopt : join(result.back(), step)) {
      result.back() = ops::node_of(*std::move(joined));
    } else {
      result.push_back(std::move(step));
    }
  }
  return result;
}

}  // namespace anymetal::program
