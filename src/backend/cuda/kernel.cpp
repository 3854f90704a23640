#include "backend/cuda/kernel.h"

#include <algorithm>

#include "backend/cuda/function.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/nvrtc.h"
#include "backend/cuda/shared_memory.h"
#include "support/fail.h"
#include "support/once_map.h"

namespace anymetal::cuda {
namespace {

/// Values passed as kernel parameters are read from the constant bank, with no load from memory. Which arguments come
/// by value is known only at the dispatch, so a kernel is compiled once for each pattern that it meets.
class MslKernel final : public backend::Kernel {
 public:
  MslKernel(Gpu& gpu, std::shared_ptr<const msl::Module> module, const KernelInfo& info, msl::ConstantValues constants)
      : gpu_(gpu),
        module_(std::move(module)),
        info_(info),
        constants_(std::move(constants)),
        usual_variant_(default_variant(info)),
        usual_(build(usual_variant_)) {}

  const KernelInfo& info() const override { return info_; }
  backend::KernelLimits limits() const override { return usual_->limits(); }

  const Kernel& specialize(const backend::Command& command) const override {
    const msl::CudaGrid grid = grid_for(command);
    if (grid == msl::CudaGrid::Direct && has_pattern(info_, command, usual_variant_)) return *usual_;

    msl::CudaVariant variant = exact_variant(info_, command);
    // The loop's registers must not lower the limit that the pipeline has told.
    if (grid == msl::CudaGrid::Indirect) variant.max_threads = limits().max_threads_per_group;
    return *others_.get_or_build(variant, [&] { return build(variant); });
  }

 private:
  std::unique_ptr<Function> build(const msl::CudaVariant& variant) const {
    const std::string cubin = compile_msl(*module_, info_, constants_, variant, gpu_.architecture, gpu_.cache);
    return std::make_unique<Function>(gpu_, cubin, info_, variant);
  }

  Gpu& gpu_;
  std::shared_ptr<const msl::Module> module_;
  const KernelInfo& info_;
  msl::ConstantValues constants_;
  msl::CudaVariant usual_variant_;
  std::unique_ptr<Function> usual_;
  mutable OnceMap<msl::CudaVariant, std::unique_ptr<Function>> others_;
};

}  // namespace

std::string compile_msl(const msl::Module& module, const KernelInfo& kernel, const msl::ConstantValues& constants,
                        const msl::CudaVariant& variant, int architecture, DiskCache& cache) {
  return compile_cubin(module.translate_for_cuda(kernel, constants, variant), architecture, cache,
                       [&](std::string_view log) { return module.explain_failure(kernel, log); });
}

std::string compile_native(const backend::NativeSource& source, int architecture, DiskCache& cache) {
  return compile_cubin(source.code, architecture, cache, [&](std::string_view log) {
    return fmt::format("the built-in kernel '{}' did not compile; ANYMETAL_TUNED=off avoids it\n{}", source.info.name,
                       log);
  });
}

std::unique_ptr<backend::Kernel> load_kernel(Gpu& gpu, std::shared_ptr<const msl::Module> module,
                                             const KernelInfo& kernel, const msl::ConstantValues& constants) {
  return std::make_unique<MslKernel>(gpu, std::move(module), kernel, constants);
}

std::unique_ptr<backend::Kernel> load_kernel(Gpu& gpu, const backend::NativeSource& source) {
  return std::make_unique<Function>(gpu, compile_native(source, gpu.architecture, gpu.cache), source.info,
                                    msl::CudaVariant{},
                                    source.early_reads != 0 ? std::optional(source.early_reads) : std::nullopt);
}

KernelCall::KernelCall(const backend::Command& command) {
  const auto& dispatch = std::get<backend::Dispatch>(command.action);
  const auto& function = static_cast<const Function&>(*dispatch.kernel);
  name_ = &function.info().name;
  params_.function = function.handle();
  set_arguments(command, function);
  set_grid(dispatch.grid, function);
  set_threadgroup_memory(dispatch.threadgroup_bytes);
}

void KernelCall::set_arguments(const backend::Command& command, const Function& function) {
  const auto& dispatch = std::get<backend::Dispatch>(command.action);
  const std::uint32_t block_bytes = function.variant().value_block_bytes;
  may_start_early_ = function.early_reads().has_value();
  for (std::size_t i = 0; i < dispatch.parameters; ++i) {
    const backend::Binding& binding = command.bindings[i];
    addresses_.at(i) = binding.is_inline ? binding.offset : address_of(binding);
    arguments_[i] = &addresses_[i];
    if (binding.is_inline) in_block_ |= 1U << i;
    if (binding.is_inline && block_bytes == 0) arguments_[i] = const_cast<std::byte*>(dispatch.inline_bytes(binding));
    if ((function.early_reads().value_or(0) >> i & 1U) == 0 || binding.memory == nullptr) continue;
    reads_early_ = true;
    if (!binding.frozen) may_start_early_ = false;
  }

  std::size_t next = dispatch.parameters;
  arguments_[next++] = &launch_info_;
  if (dispatch.indirect) {
    counts_ = address_of(command.bindings.at(dispatch.parameters));
    arguments_[next++] = &counts_;
  }
  if (block_bytes > 0) {
    // The driver reads the whole block, however little of it the values fill.
    value_block_ = dispatch.inline_data;
    value_block_.resize(block_bytes / sizeof(backend::InlineWord));
    arguments_[next++] = &in_block_;
    arguments_[next] = value_block_.data();
  }
  params_.arguments = arguments_.data();
}

void KernelCall::set_grid(const backend::Grid& grid, const Function& function) {
  const msl::CudaGrid kind = function.variant().grid;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    launch_info_.threads[axis] = grid.threads[axis];
    launch_info_.group_size[axis] = grid.group_size[axis];
    launch_info_.groups[axis] = grid.groups[axis];
    params_.grid[axis] = kind == msl::CudaGrid::Direct ? grid.groups[axis] : 1;
    params_.block[axis] = 1;
  }
  params_.block[0] = grid.threads_per_group();
  if (kind == msl::CudaGrid::Flat) params_.grid[0] = static_cast<unsigned>(grid.group_count());
  if (kind == msl::CudaGrid::Indirect) params_.grid[0] = function.blocks_to_fill_gpu(grid.threads_per_group());
}

void KernelCall::set_threadgroup_memory(std::span<const std::uint32_t> sizes) {
  if (sizes.empty()) return;
  const SharedMemoryLayout layout = plan_shared_memory(sizes);
  std::ranges::copy(layout.offsets, launch_info_.threadgroup_offsets);
  params_.shared_bytes = layout.bytes;
}

}  // namespace anymetal::cuda
