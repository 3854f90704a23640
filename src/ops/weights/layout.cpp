#include "ops/weights/layout.h"

#include <cstring>
#include <vector>

#include "ops/weights/fifth_bits.h"

namespace anymetal::ops {
namespace {

/// Calls `on_scale` and `on_unit` with each piece's offset in a row of whole blocks, its offset in its panel, and its
/// size. The sizes are constants, so that the copies become single moves.
template <std::size_t unit_bytes, class OnScale, class OnUnit>
void for_each_piece(const WeightLayout& layout, std::int64_t row, const OnScale& on_scale, const OnUnit& on_unit) {
  const std::int64_t blocks = layout.blocks_per_row();
  const std::int64_t panel_rows = layout.panel_rows;
  const std::size_t scale_bytes = layout.scale_bytes();
  const std::size_t units_per_block = layout.value_bytes() / unit_bytes;
  const std::int64_t lane = row % panel_rows;
  std::size_t stored = 0;
  std::size_t packed = lane * unit_bytes;
  std::size_t packed_scale = lane * 2;
  for (std::int64_t block = 0; block < blocks; ++block) {
    for (std::size_t scale = 0; scale < scale_bytes / 2; ++scale) {
      on_scale(stored, packed_scale, std::integral_constant<std::size_t, 2>());
      stored += 2;
      packed_scale += panel_rows * 2;
    }
    for (std::size_t unit = 0; unit < units_per_block; ++unit) {
      on_unit(stored, packed, std::integral_constant<std::size_t, unit_bytes>());
      stored += unit_bytes;
      packed += panel_rows * unit_bytes;
    }
  }
}

template <class OnScale, class OnUnit>
void for_each_piece(const WeightLayout& layout, std::int64_t row, const OnScale& on_scale, const OnUnit& on_unit) {
  if (layout.unit_bytes() == 2) return for_each_piece<2>(layout, row, on_scale, on_unit);
  for_each_piece<4>(layout, row, on_scale, on_unit);
}

/// In Q5_0 and Q5_1 the word comes last among a block's scales.
void reorder_fifth_bits(const WeightLayout& layout, std::byte* blocks, std::uint32_t (*reorder)(std::uint32_t)) {
  std::byte* at = blocks + layout.scale_bytes() - sizeof(std::uint32_t);
  for (std::int64_t i = 0; i < layout.blocks_per_row(); ++i, at += block_bytes(layout.format)) {
    std::uint32_t word = 0;
    std::memcpy(&word, at, sizeof(word));
    word = reorder(word);
    std::memcpy(at, &word, sizeof(word));
  }
}

}  // namespace

void WeightLayout::pack_row(const std::byte* blocks, std::int64_t row, std::byte* panel_values,
                            std::byte* panel_scales) const {
  std::vector<std::byte> reordered;
  if (has_super_blocks(format)) {
    const std::size_t size = scale_bytes() + value_bytes();
    reordered.resize(blocks_per_row() * size);
    for (std::int64_t i = 0; i < blocks_per_row(); ++i)
      SuperBlock::from_stored(format, blocks + i * block_bytes(format)).to_packed(&reordered[i * size]);
    blocks = reordered.data();
  } else if (has_fifth_bits(format)) {
    reordered.assign(blocks, blocks + blocks_per_row() * block_bytes(format));
    reorder_fifth_bits(*this, reordered.data(), pack_fifth_bits);
    blocks = reordered.data();
  }
  const auto copy_to = [blocks](std::byte* panel) {
    return
        [=](std::size_t stored, std::size_t packed, auto size) { std::memcpy(panel + packed, blocks + stored, size); };
  };
  for_each_piece(*this, row, copy_to(panel_scales), copy_to(panel_values));
}

void WeightLayout::unpack_row(const std::byte* values, const std::byte* scales, std::int64_t row,
                              std::byte* blocks) const {
  const std::size_t size = scale_bytes() + value_bytes();
  std::vector<std::byte> reordered(has_super_blocks(format) ? blocks_per_row() * size : 0);
  const auto copy_from = [target = reordered.empty() ? blocks : reordered.data()](const std::byte* panel) {
    return [=](std::size_t stored, std::size_t packed, auto bytes) {
      std::memcpy(target + stored, panel + packed, bytes);
    };
  };
  const std::int64_t panel = row / panel_rows;
  for_each_piece(*this, row, copy_from(scales + panel * panel_scale_bytes()),
                 copy_from(values + panel * panel_value_bytes()));
  if (has_fifth_bits(format) && reordered.empty()) reorder_fifth_bits(*this, blocks, unpack_fifth_bits);
  for (std::size_t i = 0; i < reordered.size() / size; ++i)
    SuperBlock::from_packed(format, &reordered[i * size]).to_stored(blocks + i * block_bytes(format));
}

Constants matrix_constants(const WeightMatrix& matrix) {
  return {{"weight_format", static_cast<int>(matrix.format())}, {"panel_rows", matrix.panel_rows()}};
}

}  // namespace anymetal::ops
