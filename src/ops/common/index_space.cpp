#include "ops/common/index_space.h"

#include <algorithm>
#include <cstdlib>

#include "tensor/footprint.h"
#include "tensor/shapes.h"

namespace anymetal::ops {

void IndexSpace::add(const Tensor& tensor) {
  add({tensor::origin_of(tensor), tensor.strides()});
}

void IndexSpace::add_counter(std::int64_t start, std::size_t axis, std::int64_t step) {
  Shape strides(extents_.size());
  if (step != 0) strides[axis] = step;
  add({start, std::move(strides)});
}

void IndexSpace::simplify(std::size_t leader) {
  std::vector<std::size_t> order;
  for (std::size_t axis = 0; axis < extents_.size(); ++axis) {
    if (extents_[axis] > 1) order.push_back(axis);
  }
  const Shape& leading = operands_[leader].strides;
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair(std::abs(leading[b]), a) < std::pair(std::abs(leading[a]), b);
  });

  Shape extents;
  std::vector<std::size_t> kept;  // The innermost of each run of joined axes.
  for (const std::size_t axis : order) {
    const auto continues = [&](const Operand& operand) {
      return operand.strides[kept.back()] == operand.strides[axis] * extents_[axis];
    };
    if (!kept.empty() && std::all_of(operands_.begin(), operands_.end(), continues)) {
      extents.back() *= extents_[axis];
      kept.back() = axis;
    } else {
      extents.push_back(extents_[axis]);
      kept.push_back(axis);
    }
  }
  for (Operand& operand : operands_) {
    Shape strides(kept.size());
    for (std::size_t i = 0; i < kept.size(); ++i) strides[i] = operand.strides[kept[i]];
    operand.strides = std::move(strides);
  }
  extents_ = std::move(extents);
}

IndexSpace IndexSpace::part(std::size_t axis, std::int64_t begin, std::int64_t end) const {
  IndexSpace result = *this;
  result.extents_[axis] = end - begin;
  for (Operand& operand : result.operands_) operand.origin += begin * operand.strides[axis];
  return result;
}

void IndexSpace::for_each_piece(std::int64_t most_points, const std::function<void(const IndexSpace&)>& visit) const {
  const auto outermost = std::find_if(extents_.begin(), extents_.end(), [](std::int64_t extent) { return extent > 1; });
  if (points() <= most_points && extents_.end() - outermost <= walk_axes) return visit(*this);
  const auto axis = static_cast<std::size_t>(outermost - extents_.begin());
  part(axis, 0, *outermost / 2).for_each_piece(most_points, visit);
  part(axis, *outermost / 2, *outermost).for_each_piece(most_points, visit);
}

Walk IndexSpace::walk() const {
  Walk walk{};
  walk.rank = static_cast<unsigned>(std::min<std::size_t>(extents_.size(), walk_axes));
  for (std::size_t i = 0; i < operands_.size(); ++i) walk.origins[i] = operands_[i].origin;
  for (std::size_t place = 0; place < walk.rank; ++place) {
    const std::size_t axis = extents_.size() - 1 - place;
    walk.extents[place] = static_cast<unsigned>(extents_[axis]);
    for (std::size_t i = 0; i < operands_.size(); ++i) walk.strides[place][i] = operands_[i].strides[axis];
  }
  return walk;
}

std::int64_t IndexSpace::points() const {
  return tensor::size_of_shape(extents_);
}

}  // namespace anymetal::ops
