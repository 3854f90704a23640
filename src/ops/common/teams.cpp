#include "ops/common/teams.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ops/common/kernels.h"
#include "ops/common/tuned.h"
#include "support/arithmetic.h"
#include "tensor/footprint.h"

namespace anymetal::ops {
namespace {

constexpr std::int64_t simd_width = 32;
constexpr std::int64_t usual_team = 256;
constexpr std::int64_t largest_team = 1024;
constexpr std::int64_t threads_to_fill_gpu = 1 << 18;
/// Enough work on the CPU to pay for handing it to a thread.
constexpr std::int64_t cpu_task_items = 1 << 14;

/// Whether neighbouring rows lie closer together than the neighbours in a row, so that threads which take a row each
/// load from the same cache lines.
bool rows_interleave(const IndexSpace& rows, std::initializer_list<std::int64_t> steps) {
  if (rows.extents().empty() || rows.extents().back() < simd_width / 4) return false;
  auto operand = rows.operands().begin();
  return std::any_of(steps.begin(), steps.end(), [&](std::int64_t step) {
    const std::int64_t between_rows = std::abs(operand++->strides.back());
    return between_rows != 0 && between_rows < std::abs(step);
  });
}

std::int64_t team_size_for(std::int64_t items, std::int64_t teams) {
  const auto wanted = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(ceil_div(items, 4))));
  const bool are_few = teams * usual_team < threads_to_fill_gpu;
  return std::clamp(wanted, simd_width, are_few || items > 32 * usual_team ? largest_team : usual_team);
}

}  // namespace

Teams::Teams(const Device& device, IndexSpace rows, std::int64_t length, std::initializer_list<std::int64_t> steps)
    : device_(device),
      rows_(std::move(rows)),
      length_(length),
      is_cpu_(is_tuned_for(device, backend::Kind::Cpu)),
      is_solo_(is_cpu_ || length <= simd_width / 2 || rows_interleave(rows_, steps)) {}

std::int64_t Teams::useful_parts() const {
  constexpr std::int64_t most_parts = 4096;
  const std::int64_t wanted_teams = is_cpu_ ? 64 : is_solo_ ? threads_to_fill_gpu : threads_to_fill_gpu / usual_team;
  const std::int64_t least_items = is_cpu_ ? cpu_task_items : is_solo_ ? 16 : 4 * usual_team;
  const std::int64_t parts = std::min({wanted_teams / rows_.points(), length_ / least_items, most_parts});
  // The second pass is a launch of its own, which a small saving would not pay for.
  return parts > 8 ? parts : 1;
}

void Teams::emit(std::string_view file, std::string_view kernel, const Constants& constants,
                 const std::function<std::vector<Operand>(const Walk&)>& operands, std::int64_t parts) const {
  const Pipeline pipeline = built_in(device_, file, kernel, constants, is_solo_ ? "SOLO" : "");
  const std::int64_t items = ceil_div(length_, parts);
  const std::int64_t size = is_solo_ ? 1 : simd_group_size(pipeline, team_size_for(items, rows_.points() * parts));
  Extent group_size = is_solo_ ? Extent() : Extent(size);
  if (is_cpu_) group_size = std::clamp<std::int64_t>(cpu_task_items / (items + 1), 1, usual_team);
  rows_.for_each_piece(most_threads / 2 / size / parts, [&](const IndexSpace& piece) {
    tensor::emit_dispatch(pipeline, operands(piece.walk()),
                          {.threads = {piece.points() * size, parts}, .group_size = group_size});
  });
}

bool has_aligned_quads(const Tensor& tensor) {
  return is_floating(tensor.dtype()) && tensor.rank() > 0 && tensor.shape().back() % 4 == 0 &&
         tensor::has_aligned_runs(tensor, 4);
}

bool emit_held_rows(const Device& device, const IndexSpace& rows, std::int64_t length, std::string_view file,
                    std::string_view kernel, Constants constants,
                    const std::function<std::vector<Operand>(const Walk&)>& operands) {
  const std::int64_t quads = length / 4;
  const std::int64_t held = quads > 2 * usual_team ? 8 : 2;
  const std::int64_t size = ceil_div(quads, held * simd_width) * simd_width;
  if (is_tuned_for(device, backend::Kind::Cpu) || quads < simd_width / 2 || size > largest_team) return false;
  constants.push_back({"held_quads", held});
  const Pipeline pipeline = built_in(device, file, kernel, constants);
  if (!runs_simd_groups(pipeline, static_cast<std::uint32_t>(size))) return false;
  rows.for_each_piece(most_threads / 2 / size, [&](const IndexSpace& piece) {
    tensor::emit_dispatch(pipeline, operands(piece.walk()), {.groups = {piece.points()}, .group_size = {size}});
  });
  return true;
}

Shape rows_along(const Shape& shape, std::size_t axis) {
  Shape rows = shape;
  rows[axis] = 1;
  return rows;
}

}  // namespace anymetal::ops
