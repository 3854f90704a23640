#include <algorithm>
#include <limits>

#include "anymetal/ops.h"
#include "backend/cpu/cpu_backend.h"
#include "ops/common/kernels.h"
#include "ops/common/result.h"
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

/// An id that int32 cannot hold stays outside the table.
Tensor as_int32(const Tensor& ids) {
  if (ids.dtype() == DType::Int32) return contiguous(ids);
  const int lowest = is_signed_integer(ids.dtype()) ? -1 : 0;
  return astype(size_of(ids.dtype()) < 4 ? ids : clip(ids, lowest, std::numeric_limits<std::int32_t>::max()),
                DType::Int32);
}

}  // namespace

Tensor embedding(const WeightMatrix& table, const Tensor& ids, const Out& out) {
  const Device device = table.device();
  const ops::Checks checks("embedding", device);
  checks.integers(ids, "ids");
  checks.extent(ids.size(), "the number of ids");
  Shape shape = ids.shape();
  shape.push_back(table.columns());
  const ops::Result result(checks, out, shape, DType::Float32, {ids}, ops::Result::Layout::Contiguous);
  const EmbeddingProblem problem{table, as_int32(ids), result.target()};
  if (ids.size() > 0 && !ops::emit_tuned(device, problem, {{backend::Kind::Cpu, emit_cpu}})) {
    tensor::emit_dispatch(ops::built_in(device, "embedding/embedding.metal", "embedding", ops::matrix_constants(table)),
                          {table.values(), table.scales(), problem.ids, problem.out, table.rows(), table.columns()},
                          {.threads = {table.columns(), ids.size()}});
  }
  return result.finish();
}

}  // namespace anymetal
