#include <algorithm>
#include <limits>

#include "anymetal/ops.h"
#include "backend/cpu/cpu_backend.h"
#include "ops/common/checks.h"
#include "ops/common/kernels.h"
#include "ops/common/tuned.h"
#include "ops/weights/layout.h"

namespace anymetal {
namespace {

struct EmbeddingProblem {
  WeightMatrix table;
  Tensor ids;
  Tensor out;
};

void look_up(const cpu::NativeContext& context, const ops::WeightLayout& layout, std::int64_t begin, std::int64_t end) {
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

bool emit_cpu(const EmbeddingProblem& problem) {
  const WeightMatrix& table = problem.table;
  ops::emit_native<cpu::NativeContext>(
      table.device(), "embedding",
      {{table.values()}, {table.scales()}, {problem.ids}, {problem.out, Access::ReadWrite}},
      [layout = ops::WeightLayout::of(table), count = problem.ids.size()](const cpu::NativeContext& context) {
        context.pool.parallel_ranges(count, [&](auto begin, auto end) { look_up(context, layout, begin, end); });
      });
  return true;
}

}  // namespace

Tensor embedding(const WeightMatrix& table, const Tensor& ids) {
  const Device device = table.device();
  ops::Checks("embedding", device).dense(ids, "ids", DType::Int32, {-1});
  const EmbeddingProblem problem{table, ids, Tensor::empty(device, {ids.size(), table.columns()}, DType::Float32)};
  if (ids.size() > 0 && !ops::emit_tuned(device, problem, {{backend::Kind::Cpu, emit_cpu}})) {
    tensor::emit_dispatch(ops::built_in(device, "embedding/embedding.metal", "embedding", ops::matrix_constants(table)),
                          {table.values(), table.scales(), ids, problem.out, table.rows(), table.columns()},
                          {.threads = {table.columns(), ids.size()}});
  }
  return problem.out;
}

}  // namespace anymetal
