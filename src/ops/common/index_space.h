#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "anymetal/tensor.h"

namespace anymetal::ops {

#include "ops/common/walk.h"

/// A grid of points, and for each operand the element that each point names, counted from the lowest of its span.
class IndexSpace {
 public:
  struct Operand {
    std::int64_t origin;
    Shape strides;
  };

  /// There is at least one point. An axis that the kernel loops over itself has the extent 1.
  explicit IndexSpace(Shape extents) : extents_(std::move(extents)) {}

  /// It has the rank of the space.
  void add(const Tensor& tensor);
  /// An operand whose offset is `start + step * index` on one axis, or `start` with no step.
  void add_counter(std::int64_t start = 0, std::size_t axis = 0, std::int64_t step = 0);
  void add(Operand operand) { operands_.push_back(std::move(operand)); }

  /// Drops axes of one point, puts those on which operand `leader` moves least last, and joins the neighbours that
  /// every operand crosses evenly.
  void simplify(std::size_t leader);

  /// Cuts the space into pieces of at most `most_points`, each with at most `walk_axes` axes, which are its last ones.
  /// Kernels can then number their points in 32 bits.
  void for_each_piece(std::int64_t most_points, const std::function<void(const IndexSpace&)>& visit) const;

  /// Of a piece.
  Walk walk() const;

  const Shape& extents() const { return extents_; }
  const std::vector<Operand>& operands() const { return operands_; }
  std::int64_t points() const;

 private:
  IndexSpace part(std::size_t axis, std::int64_t begin, std::int64_t end) const;

  Shape extents_;
  std::vector<Operand> operands_;
};

/// The most threads that ops put into one dispatch.
inline constexpr std::int64_t most_threads = std::int64_t{1} << 31;

}  // namespace anymetal::ops
