#include <algorithm>
#include <limits>
#include <vector>

#include "anymetal/weights.h"
#include "ops/weights/layout.h"
#include "runtime/device_state.h"
#include "runtime/immediate_work.h"
#include "support/fail.h"
#include "support/thread_pool.h"

namespace anymetal {
namespace {

constexpr std::int64_t max_extent = std::numeric_limits<std::int32_t>::max();

std::size_t row_bytes(WeightFormat format, std::int64_t columns) {
  if (columns % block_weights(format) != 0) {
    fail<ArgumentError>("{} weights need a multiple of {} columns, but the matrix has {}", name_of(format),
                        block_weights(format), columns);
  }
  return columns / block_weights(format) * block_bytes(format);
}

/// Validates the parts, and returns the sum of their rows.
std::int64_t stacked_rows(std::span<const HostMatrix> parts) {
  if (parts.empty()) throw ArgumentError("a weight matrix needs at least one part");
  std::int64_t rows = 0;
  for (const HostMatrix& part : parts) {
    if (part.rows < 1 || part.columns < 1 || part.rows > max_extent - rows || part.columns > max_extent) {
      fail<ArgumentError>("a weight matrix needs from 1 to {} rows and columns, but got {} x {}", max_extent, part.rows,
                          part.columns);
    }
    if (part.columns != parts[0].columns) {
      fail<ArgumentError>("stacked matrices need equal columns, but got {} and {}", parts[0].columns, part.columns);
    }
    if (const std::size_t bytes = part.rows * row_bytes(part.format, part.columns); bytes != part.data.size()) {
      fail<ArgumentError>("a {} x {} matrix in {} has {} bytes, but got {}", part.rows, part.columns,
                          name_of(part.format), bytes, part.data.size());
    }
    rows += part.rows;
  }
  return rows;
}

/// Reads the rows of stacked parts in one format. Each thread needs its own.
class RowReader {
 public:
  RowReader(std::span<const HostMatrix> parts, WeightFormat format) : parts_(parts), format_(format) {}

  /// Valid until the next call.
  const std::byte* read(std::int64_t row) {
    const HostMatrix* part = parts_.data();
    for (; row >= part->rows; ++part) row -= part->rows;
    const std::size_t stored_bytes = row_bytes(part->format, part->columns);
    const std::span<const std::byte> stored = part->data.subspan(row * stored_bytes, stored_bytes);
    if (part->format == format_) return stored.data();

    weights_.resize(static_cast<std::size_t>(part->columns));
    converted_.resize(row_bytes(format_, part->columns));
    decode_weights(stored, part->format, weights_);
    encode_weights(weights_, format_, converted_);
    return converted_.data();
  }

 private:
  std::span<const HostMatrix> parts_;
  WeightFormat format_;
  std::vector<float> weights_;
  std::vector<std::byte> converted_;
};

}  // namespace

WeightMatrix::WeightMatrix(const Device& device, std::span<const HostMatrix> parts, WeightFormat format,
                           std::optional<Storage> storage)
    : format_(format),
      rows_(stacked_rows(parts)),
      columns_(parts[0].columns),
      panel_rows_(device.state().backend().kind() == backend::Kind::Cpu ? ops::cpu_panel_rows : 1),
      planes_(pack(device, parts, storage)) {}

WeightMatrix::Planes WeightMatrix::pack(const Device& device, std::span<const HostMatrix> parts,
                                        std::optional<Storage> storage) const {
  const ops::WeightLayout layout{format_, rows_, columns_, panel_rows_};
  const std::size_t panel_bytes = panel_rows_ * row_bytes(format_, columns_);
  const std::size_t value_bytes = layout.panel_value_bytes();
  const std::size_t scale_bytes = layout.panel_scale_bytes();
  const Buffer values = device.allocate(layout.panels() * value_bytes, {.storage = storage});
  const Buffer scales = device.allocate(layout.panels() * scale_bytes, {.storage = storage});

  // Packing a slab at a time keeps the host from holding a second copy of a large matrix.
  constexpr std::size_t slab_bytes = 8 << 20;
  constexpr std::size_t bytes_per_thread = 128 << 10;
  const auto slab_panels = std::clamp<std::int64_t>(slab_bytes / panel_bytes, 1, layout.panels());
  ThreadPool pool(std::clamp<std::size_t>(slab_panels * panel_bytes / bytes_per_thread, 1, *device.options().threads));
  std::vector<std::byte> slab_values;
  std::vector<std::byte> slab_scales;
  const runtime::ImmediateWork allowed(true);  // To a program being traced, a new matrix is a constant.
  const Stream stream = device.stream();
  for (std::int64_t first = 0; first < layout.panels(); first += slab_panels) {
    const std::int64_t count = std::min(slab_panels, layout.panels() - first);
    slab_values.assign(count * value_bytes, std::byte{0});
    slab_scales.assign(count * scale_bytes, std::byte{0});
    pool.parallel_ranges(count, [&](std::int64_t begin, std::int64_t end) {
      RowReader reader(parts, format_);
      for (std::int64_t row = (first + begin) * panel_rows_; row < std::min(rows_, (first + end) * panel_rows_);
           ++row) {
        const std::int64_t panel = row / panel_rows_ - first;
        layout.pack_row(reader.read(row), row, slab_values.data() + panel * value_bytes,
                        slab_scales.data() + panel * scale_bytes);
      }
    });
    stream.upload_bytes(slab_values, values.range(first * value_bytes, slab_values.size()));
    stream.upload_bytes(slab_scales, scales.range(first * scale_bytes, slab_scales.size()));
  }
  values.freeze();
  scales.freeze();
  return {Tensor(values, {static_cast<std::int64_t>(values.size())}, DType::UInt8),
          Tensor(scales, {static_cast<std::int64_t>(scales.size() / 2)}, DType::Float16)};
}

std::size_t WeightMatrix::bytes() const {
  return values().buffer().size() + scales().buffer().size();
}

}  // namespace anymetal
