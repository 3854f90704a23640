#pragma once

#include <cstddef>
#include <cstdint>

#include "anymetal/weights.h"
#include "ops/weights/super_block.h"
#include "support/arithmetic.h"

namespace anymetal::ops {

/// The CPU's panels hold one row per lane of the widest vector, so that a dot product needs no horizontal sum.
inline constexpr std::int64_t cpu_panel_rows = 16;

/// Where a packed matrix keeps what. weights/matrix.metal reads the same layout.
///
/// A row is cut into units: single weights, or 4-byte words of quantised ones. The values are
/// [panel][unit][row of the panel], and the 16-bit scales are [panel][block][scale][row of the panel].
/// Offsets, factors and fifth bits count as scales.
struct WeightLayout {
  WeightFormat format;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t panel_rows;

  static WeightLayout of(const WeightMatrix& matrix) {
    return {matrix.format(), matrix.rows(), matrix.columns(), matrix.panel_rows()};
  }

  /// The last one is padded with rows of zeros.
  std::int64_t panels() const { return ceil_div(rows, panel_rows); }
  std::int64_t blocks_per_row() const { return columns / block_weights(format); }
  /// Of one block, as are the value bytes.
  std::size_t scale_bytes() const {
    if (has_super_blocks(format)) return SuperBlock::packed_scale_bytes(format);
    if (format == WeightFormat::Q8_0) return 2;
    return is_quantized(format) ? block_bytes(format) - 16 : 0;
  }
  std::size_t value_bytes() const {
    return has_super_blocks(format) ? SuperBlock::packed_value_bytes(format) : block_bytes(format) - scale_bytes();
  }
  std::size_t unit_bytes() const { return is_quantized(format) ? 4 : block_bytes(format); }
  std::size_t panel_value_bytes() const { return panel_rows * blocks_per_row() * value_bytes(); }
  std::size_t panel_scale_bytes() const { return panel_rows * blocks_per_row() * scale_bytes(); }

  /// Puts a row, as files store it, in its place in its panel.
  void pack_row(const std::byte* blocks, std::int64_t row, std::byte* panel_values, std::byte* panel_scales) const;
  /// The inverse, from whole planes.
  void unpack_row(const std::byte* values, const std::byte* scales, std::int64_t row, std::byte* blocks) const;
};

/// The function constants that weights/matrix.metal needs.
Constants matrix_constants(const WeightMatrix& matrix);

}  // namespace anymetal::ops
