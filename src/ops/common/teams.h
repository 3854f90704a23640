#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "anymetal/call.h"
#include "ops/common/index_space.h"

namespace anymetal::ops {

/// Launches a kernel of common/team.metal, with one team for each point of a space of rows.
class Teams {
 public:
  /// `rows` has been simplified. `steps` has the distance along a row in each of its first operands.
  Teams(const Device& device, IndexSpace rows, std::int64_t length, std::initializer_list<std::int64_t> steps);

  /// How many teams should share each row, where there are too few rows to fill the device.
  std::int64_t useful_parts() const;

  /// A team's part is its position on the grid's second axis.
  void emit(std::string_view file, std::string_view kernel, const Constants& constants,
            const std::function<std::vector<Operand>(const Walk&)>& operands, std::int64_t parts = 1) const;

 private:
  Device device_;
  IndexSpace rows_;
  std::int64_t length_;
  bool is_cpu_;
  bool is_solo_;
};

/// Whether common/quads.metal can move the tensor: it is floating, and its last axis is dense and in aligned fours.
bool has_aligned_quads(const Tensor& tensor);

/// Launches a kernel whose teams hold their whole row in registers, `held_quads` in each thread. Returns false, having
/// emitted nothing, if the rows are too short or too long for that, or the device is better off without.
bool emit_held_rows(const Device& device, const IndexSpace& rows, std::int64_t length, std::string_view file,
                    std::string_view kernel, Constants constants,
                    const std::function<std::vector<Operand>(const Walk&)>& operands);

/// The shape of the rows that lie along an axis.
Shape rows_along(const Shape& shape, std::size_t axis);

}  // namespace anymetal::ops
