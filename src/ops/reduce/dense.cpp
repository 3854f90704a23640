#include "ops/reduce/dense.h"

#include <algorithm>
#include <tuple>

#include "anymetal/views.h"
#include "ops/common/kernels.h"
#include "ops/common/teams.h"
#include "ops/common/tuned.h"
#include "support/arithmetic.h"
#include "tensor/footprint.h"

namespace anymetal::ops {
namespace {

std::optional<DenseReduction> as_dense(const Reduction& reduction) {
  using enum Folding;
  const auto& [x, factors, out, folding, divisor] = reduction;
  if (factors || !is_floating(x.dtype()) || (folding != FloatSum && folding != Min && folding != Max) ||
      x.rank() != out.rank() + 1 || !out.is_contiguous() || tensor::origin_of(x) != 0) {
    return std::nullopt;
  }
  IndexSpace kept(rows_along(x.shape(), out.rank()));
  kept.add(x);
  kept.add(expand_dims(out, -1));
  kept.simplify(1);
  Shape extents = kept.extents();
  Shape steps = kept.operands()[0].strides;
  DenseReduction dense{reduction, 1, 0, x.shape().back(), x.strides().back(), 1};
  if (dense.step != 1) {
    if (extents.empty() || steps.back() != 1) return std::nullopt;
    dense.columns = extents.back();
    extents.pop_back();
  }
  if (extents.size() > 1) return std::nullopt;
  if (!extents.empty()) std::tie(dense.matrices, dense.matrix_step) = std::pair(extents[0], steps[0]);
  return dense;
}

bool emit_quad_kernel(const DenseReduction& problem) {
  constexpr std::int64_t groups_to_fill_gpu = 1024;
  constexpr std::int64_t most_groups = 65535;
  constexpr std::int64_t usual_group = 256;
  const auto& [reduction, matrices, matrix_step, length, step, columns] = problem;
  const bool is_rows = columns == 1;
  const std::int64_t dense_length = is_rows ? length : columns;
  const bool is_aligned = tensor::misalignment_of(reduction.x) % (4 * size_of(reduction.x.dtype())) == 0 &&
                          dense_length % 4 == 0 && matrix_step % 4 == 0 && (is_rows || step % 4 == 0);
  if (!is_aligned || dense_length < 64 || length < column_sharers || std::max(length, columns) >= most_threads ||
      matrices > (is_rows ? most_threads / 2 / usual_group : most_groups)) {
    return false;
  }

  // A thread has eight loads in flight, and a part should give it a few such batches.
  const std::int64_t across = ceil_div<std::int64_t>(columns, 128);
  const std::int64_t batch = 8 * (is_rows ? 4 * usual_group : int{column_sharers});
  const std::int64_t wanted_parts =
      std::max<std::int64_t>(std::min(groups_to_fill_gpu / (matrices * across), length / (2 * batch)), 1);
  const std::int64_t part_length = wanted_parts == 1 ? length : ceil_div(length, wanted_parts * batch) * batch;
  const std::int64_t parts = ceil_div(length, part_length);
  const Device device = reduction.x.device();
  const Pipeline pipeline =
      built_in(device, "reduce/dense.metal", is_rows ? "reduce_rows" : "reduce_columns",
               {{"input_type", type_code(reduction.x)}, {"folding_code", static_cast<int>(reduction.folding)}});
  if (!runs_simd_groups(pipeline, usual_group)) return false;

  const DType partial_type = reduction.folding == Folding::FloatSum ? DType::Float32 : reduction.out.dtype();
  const Tensor target = parts == 1 ? reduction.out : Tensor::empty(device, {matrices, parts, columns}, partial_type);
  const double divisor = parts == 1 ? reduction.divisor : share_of_divisor(reduction, part_length);
  const DenseReduceArguments arguments{
      matrix_step, length, step, columns, part_length, parts, type_code(target), static_cast<float>(divisor)};
  // Joining a team costs as much as a batch, so where rows are plenty each thread takes several.
  const std::int64_t batches = matrices * parts >= 4 * groups_to_fill_gpu ? 4 : 1;
  const std::int64_t team = std::min(ceil_div<std::int64_t>(part_length, batches * 32 * 32) * 32, usual_group);
  tensor::emit_dispatch(pipeline, {reduction.x, target, Argument::bytes_of(arguments)},
                        is_rows ? Launch{.groups = {matrices, parts}, .group_size = {team}}
                                : Launch{.groups = {across, parts, matrices}, .group_size = {32, int{column_sharers}}});
  if (parts > 1) {
    emit_reduction({swapaxes(target, 1, 2), std::nullopt, reduction.out.reshape({matrices, columns}), reduction.folding,
                    reduction.divisor / divisor});
  }
  return true;
}

}  // namespace

bool emit_dense_reduction(const Reduction& reduction) {
  const std::optional<DenseReduction> dense = as_dense(reduction);
  if (!dense) return false;
  return is_tuned_for(reduction.x.device(), backend::Kind::Cpu) ? emit_cpu_dense_reduction(*dense)
                                                                : emit_quad_kernel(*dense);
}

}  // namespace anymetal::ops
