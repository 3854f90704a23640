#include "backend/cuda/variants.h"

#include <algorithm>
#include <numeric>

#include "anymetal/argument.h"
#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal::cuda {
namespace {

/// CUDA allows 32,764 bytes of parameters, and the rest is for pointers and the launch.
constexpr std::size_t max_value_bytes = 32256;

static_assert(inline_argument_limit == 4096 && backend::inline_capacity(1) == 64,
              "the variants in bundles depend on these, so new ones need a new cuda_abi_version");

std::uint32_t inline_bytes_for(const ParameterInfo& parameter, const backend::Binding& binding) {
  if (!binding.is_inline) return 0;
  const bool exact = parameter.is_reference && binding.size == parameter.type.size;
  return static_cast<std::uint32_t>(exact ? round_up(binding.size, 16) : backend::inline_capacity(binding.size));
}

}  // namespace

msl::CudaVariant default_variant(const KernelInfo& kernel) {
  msl::CudaVariant variant;
  std::size_t room = max_value_bytes;
  for (const ParameterInfo& parameter : kernel.buffers) {
    const std::size_t size = parameter.type.size;
    const bool by_value = parameter.is_reference && !parameter.writable && size > 0 && size < inline_argument_limit &&
                          round_up(size, 16) <= room;
    room -= variant.inline_bytes.emplace_back(inline_bytes_for(parameter, {.size = size, .is_inline = by_value}));
  }
  return variant;
}

msl::CudaVariant exact_variant(const KernelInfo& kernel, const backend::Command& dispatch) {
  msl::CudaVariant variant{.grid = grid_for(dispatch)};
  for (std::size_t i = 0; i < kernel.buffers.size(); ++i) {
    variant.inline_bytes.push_back(inline_bytes_for(kernel.buffers[i], dispatch.bindings[i]));
  }
  require_room_for_values(std::reduce(variant.inline_bytes.begin(), variant.inline_bytes.end()));
  return variant;
}

msl::CudaVariant general_variant(const KernelInfo& kernel) {
  const auto read_only = static_cast<std::size_t>(std::ranges::count(kernel.buffers, false, &ParameterInfo::writable));
  return {.value_block_bytes = static_cast<std::uint32_t>(std::min(read_only * inline_argument_limit, max_value_bytes)),
          .grid = msl::CudaGrid::Flat};
}

msl::CudaGrid grid_for(const backend::Command& dispatch) {
  constexpr std::uint32_t max_groups_in_y_and_z = 65535;
  const auto& action = std::get<backend::Dispatch>(dispatch.action);
  if (action.indirect) return msl::CudaGrid::Indirect;
  const bool fits = std::max(action.grid.groups[1], action.grid.groups[2]) <= max_groups_in_y_and_z;
  return fits ? msl::CudaGrid::Direct : msl::CudaGrid::Flat;
}

bool has_pattern(const KernelInfo& kernel, const backend::Command& dispatch, const msl::CudaVariant& variant) {
  for (std::size_t i = 0; i < kernel.buffers.size(); ++i) {
    if (inline_bytes_for(kernel.buffers[i], dispatch.bindings[i]) != variant.inline_bytes[i]) return false;
  }
  return true;
}

void require_room_for_values(std::size_t bytes) {
  if (bytes <= max_value_bytes) return;
  fail<ArgumentError>("its values take {} bytes with their padding, but CUDA has room for {}; pass some in buffers",
                      bytes, max_value_bytes);
}

}  // namespace anymetal::cuda
