#include <algorithm>
#include <limits>

#include "backend/cpu/cpu_backend.h"
#include "ops/common/tuned.h"
#include "ops/embedding/embedding.h"
#include "ops/weights/layout.h"

namespace anymetal::ops {
namespace {

void look_up(const cpu::NativeContext& context, const WeightLayout& layout, std::int64_t begin, std::int64_t end) {
  std::vector<std::byte> blocks(layout.blocks_per_row() * block_bytes(layout.format));
  for (std::int64_t i = begin; i < end; ++i) {
    const std::int32_t id = context.address<std::int32_t>(2)[i];
    const std::span row(context.address<float>(3) + i * layout.columns, static_cast<std::size_t>(layout.columns));
    if (id < 0 || id >= layout.rows) {
      std::fill(row.begin(), row.end(), std::numeric_limits<float>::quiet_NaN());
      continue;
    }
    layout.unpack_row(context.address<std::byte>(0), context.address<std::byte>(1), id, blocks.data());
    decode_weights(blocks, layout.format, row);
  }
}

}  // namespace

bool emit_cpu_embedding(const EmbeddingProblem& problem) {
  const WeightMatrix& table = problem.table;
  emit_native<cpu::NativeContext>(
      table.device(), "embedding",
      {{table.values()}, {table.scales()}, {problem.ids}, {problem.out, Access::ReadWrite}},
      [layout = WeightLayout::of(table), count = problem.ids.size()](const cpu::NativeContext& context) {
        context.pool.parallel_ranges(count, [&](auto begin, auto end) { look_up(context, layout, begin, end); });
      });
  return true;
}

}  // namespace anymetal::ops
