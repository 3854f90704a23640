#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "anymetal/tensor.h"

namespace anymetal {

/// The quantised formats are GGUF's. In those that end in 0 or 1, 32 weights of a row share a scale, and with the 1
/// an offset too. In those that end in K 256 do, and each 32 or 16 of them have a small factor of their own.
enum class WeightFormat : std::uint8_t { F32, F16, BF16, Q8_0, Q4_0, Q4_K, Q6_K, Q4_1, Q5_0, Q5_1, Q5_K };

/// In lower case, such as "bf16" or "q4_k".
std::string_view name_of(WeightFormat format);
/// In any letter case. Throws ArgumentError, listing the valid names.
WeightFormat weight_format_from_name(std::string_view name);

constexpr bool is_quantized(WeightFormat format) {
  return format >= WeightFormat::Q8_0;
}

/// The weights in one block: 32 or 256, or 1 for a format that is not quantised.
std::int64_t block_weights(WeightFormat format);
/// The bytes of one block, as a file stores it.
std::size_t block_bytes(WeightFormat format);

/// Convert between floats and whole blocks as files store them. Blocks of 32 get the bytes that llama.cpp gives.
/// `encode_weights` throws ArgumentError for a value that the format would turn into infinity or NaN.
void encode_weights(std::span<const float> weights, WeightFormat format, std::span<std::byte> blocks);
void decode_weights(std::span<const std::byte> blocks, WeightFormat format, std::span<float> weights);

/// A row-major matrix in host memory, as a file stores it. `data` need not be aligned.
struct HostMatrix {
  WeightFormat format = WeightFormat::F32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::span<const std::byte> data;
};

/// A constant matrix on a device, frozen, in the layout that the device reads fastest. Cheap to copy.
class WeightMatrix {
 public:
  /// Stacks the rows of `parts`, converting those that are not in `format`. The parts may go once this returns.
  WeightMatrix(const Device& device, std::span<const HostMatrix> parts, WeightFormat format,
               std::optional<Storage> storage = {});
  WeightMatrix(const Device& device, const HostMatrix& matrix)
      : WeightMatrix(device, std::span(&matrix, 1), matrix.format) {}

  Device device() const { return planes_.values.device(); }
  WeightFormat format() const { return format_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return columns_; }
  /// Of device memory.
  std::size_t bytes() const;

  /// The layout, which docs/ops.md describes: rows are interleaved in panels, and scales lie apart from values.
  std::int64_t panel_rows() const { return panel_rows_; }
  const Tensor& values() const { return planes_.values; }
  const Tensor& scales() const { return planes_.scales; }

 private:
  struct Planes {
    Tensor values;
    Tensor scales;
  };
  Planes pack(const Device& device, std::span<const HostMatrix> parts, std::optional<Storage> storage) const;

  WeightFormat format_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t panel_rows_;
  Planes planes_;
};

}  // namespace anymetal
