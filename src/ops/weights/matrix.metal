// Reads a packed WeightMatrix in any format and layout. weights/layout.h describes the layout.
#include <metal_stdlib>
using namespace metal;

// In the order of WeightFormat.
constant int format_f32 = 0;
constant int format_f16 = 1;
constant int format_bf16 = 2;
constant int format_q8_0 = 3;
constant int format_q4_0 = 4;
constant int format_q4_k = 5;
constant int format_q6_k = 6;
constant int format_q4_1 = 7;
constant int format_q5_0 = 8;
constant int format_q5_1 = 9;
constant int format_q5_k = 10;

constant int weight_format [[function_constant(0)]];
constant uint panel_rows [[function_constant(1)]];

struct MatrixRow {
  const device uchar* values;
  const device half* scales;
  int format;
  uint columns;
  uint row;
};

inline bool is_quantized(int format) {
  return format >= format_q8_0;
}

// The index of one of a row's `count` items, in a plane that interleaves the rows of each panel.
inline ulong plane_index(MatrixRow matrix, uint count, uint item) {
  return (ulong(matrix.row / panel_rows) * count + item) * panel_rows + matrix.row % panel_rows;
}

inline float dense_weight(MatrixRow matrix, uint column) {
  const ulong index = plane_index(matrix, matrix.columns, column);
  if (matrix.format == format_f32) return reinterpret_cast<const device float*>(matrix.values)[index];
  if (matrix.format == format_f16) return float(reinterpret_cast<const device half*>(matrix.values)[index]);
  return as_type<float>(uint(reinterpret_cast<const device ushort*>(matrix.values)[index]) << 16);
}

// Of the four levels from `column` on, each in its byte. weights/fifth_bits.h has their order.
inline uint fifth_bits(const device half* halves, uint column) {
  const device ushort* bits = reinterpret_cast<const device ushort*>(halves);
  return ((uint(bits[0]) | uint(bits[panel_rows]) << 16) >> (column % 32 / 4) & 0x01010101u) << 4;
}

// weights/super_block.h has the order of a block's parts.
inline float4 super_block_weights(MatrixRow matrix, uint column) {
  const bool is_q6 = matrix.format == format_q6_k;
  const uint block_scales = is_q6 ? 9 : matrix.format == format_q4_k ? 10 : 26;
  const uint block_words = is_q6 ? 48 : 32;
  const uint blocks = matrix.columns / 256;
  const uint run = column % 256 / 32;
  const uint part = column % 32 / 16;
  const uint word = column % 16 / 4;
  const device half* scales = matrix.scales + plane_index(matrix, blocks * block_scales, column / 256 * block_scales);
  const device uint* words = reinterpret_cast<const device uint*>(matrix.values) +
                             plane_index(matrix, blocks * block_words, column / 256 * block_words);

  const ushort factors = reinterpret_cast<const device ushort*>(scales)[((is_q6 ? 1 : 2) + run) * panel_rows];
  const uint low_bits = words[(4 * run + word) * panel_rows] >> (4 * part) & 0x0f0f0f0fu;
  if (!is_q6) {
    const uint high_bits = matrix.format == format_q5_k ? fifth_bits(scales + (10 + 2 * run) * panel_rows, column) : 0;
    return float4(as_type<uchar4>(low_bits | high_bits)) * (float(scales[0]) * float(factors & 0xff)) -
           float(scales[panel_rows]) * float(factors >> 8);
  }
  const uint high_bits = words[(32 + 2 * run + part) * panel_rows] >> (2 * word) & 0x03030303u;
  const float factor = float(char(factors >> (8 * part)));
  return (float4(as_type<uchar4>(low_bits | high_bits << 4)) - 32.0f) * (float(scales[0]) * factor);
}

// The four weights from `column` on, which is a multiple of 4.
inline float4 quantized_weights(MatrixRow matrix, uint column) {
  const int format = matrix.format;
  if (format == format_q4_k || format == format_q5_k || format == format_q6_k)
    return super_block_weights(matrix, column);
  const bool has_offset = format == format_q4_1 || format == format_q5_1;
  const bool is_q5 = format == format_q5_0 || format == format_q5_1;
  const uint block_scales = 1 + (has_offset ? 1 : 0) + (is_q5 ? 2 : 0);
  const uint block = column / 32;
  const device uint* words = reinterpret_cast<const device uint*>(matrix.values);
  const device half* scales =
      matrix.scales + plane_index(matrix, matrix.columns / 32 * block_scales, block * block_scales);
  const float scale = float(scales[0]);
  if (format == format_q8_0) {
    return float4(as_type<char4>(words[plane_index(matrix, matrix.columns / 4, column / 4)])) * scale;
  }
  const uint word = words[plane_index(matrix, matrix.columns / 8, block * 4 + column % 16 / 4)];
  const uint high_bits = is_q5 ? fifth_bits(scales + (block_scales - 2) * panel_rows, column) : 0;
  const float4 levels = float4(as_type<uchar4>(((column % 32 < 16 ? word : word >> 4) & 0x0f0f0f0fu) | high_bits));
  return has_offset ? levels * scale + float(scales[panel_rows]) : (levels - (is_q5 ? 16.0f : 8.0f)) * scale;
}

inline float weight_at(MatrixRow matrix, uint column) {
  if (!is_quantized(matrix.format)) return dense_weight(matrix, column);
  const float4 four = quantized_weights(matrix, column & ~3u);
  return four[column % 4];
}
