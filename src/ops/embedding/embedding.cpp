#include "ops/embedding/embedding.h"

#include <limits>

#include "anymetal/ops.h"
#include "ops/common/kernels.h"
#include "ops/common/result.h"
#include "ops/common/tuned.h"
#include "ops/weights/layout.h"

namespace anymetal {
namespace {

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
  const ops::EmbeddingProblem problem{table, as_int32(ids), result.target()};
  if (ids.size() > 0 && !ops::emit_tuned(device, problem, {{backend::Kind::Cpu, ops::emit_cpu_embedding}})) {
    tensor::emit_dispatch(ops::built_in(device, "embedding/embedding.metal", "embedding", ops::matrix_constants(table)),
                          {table.values(), table.scales(), problem.ids, problem.out, table.rows(), table.columns()},
                          {.threads = {table.columns(), ids.size()}});
  }
  return result.finish();
}

}  // namespace anymetal
