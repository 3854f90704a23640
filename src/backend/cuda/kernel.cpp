#include "backend/cuda/kernel.h"

#include <map>
#include <mutex>

#include "anymetal/argument.h"
#include "backend/cuda/memory.h"
#include "backend/cuda/nvrtc.h"
#include "support/arithmetic.h"
#include "support/fail.h"

namespace anymetal::cuda {
namespace {

bool needs_flat_grid(const backend::Grid& grid) {
  constexpr std::uint32_t max_groups_in_y_and_z = 65535;
  return grid.groups[1] > max_groups_in_y_and_z || grid.groups[2] > max_groups_in_y_and_z;
}

std::uint32_t inline_bytes_for(const ParameterInfo& parameter, const backend::Binding& binding) {
  if (!binding.is_inline) return 0;
  const bool exact = parameter.is_reference && binding.size == parameter.type.size;
  return static_cast<std::uint32_t>(exact ? round_up(binding.size, 16) : backend::inline_capacity(binding.size));
}

/// A cubin, loaded.
class Function final : public backend::Kernel {
 public:
  Function(const Gpu& gpu, const std::string& cubin, std::string name, std::uint32_t early_reads)
      : name_(std::move(name)), early_reads_(early_reads) {
    const ContextScope scope(gpu.context);
    const std::string action = fmt::format("load kernel '{}'", name_);
    ModuleObject* module = nullptr;
    check(api().module_load(&module, cubin.data()), action);
    module_ = {module, {gpu.context, api().module_unload}};
    check(api().module_function(&function_, module, "anymetal_entry"), action);

    int max_threads = 0;
    int static_bytes = 0;
    check(api().function_attribute(&max_threads, FunctionAttribute::MaxThreadsPerBlock, function_), action);
    check(api().function_attribute(&static_bytes, FunctionAttribute::StaticSharedBytes, function_), action);
    const int dynamic_bytes = static_cast<int>(gpu.info.max_threadgroup_memory) - static_bytes;
    check(api().function_set_attribute(function_, FunctionAttribute::MaxDynamicSharedBytes, dynamic_bytes), action);
    limits_ = {static_cast<std::uint32_t>(max_threads), static_cast<std::size_t>(dynamic_bytes)};
  }

  backend::KernelLimits limits() const override { return limits_; }
  FunctionObject* handle() const { return function_; }
  const std::string& name() const { return name_; }
  std::uint32_t early_reads() const { return early_reads_; }

 private:
  std::string name_;
  std::uint32_t early_reads_;
  Owned<ModuleObject> module_;
  FunctionObject* function_ = nullptr;
  backend::KernelLimits limits_;
};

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

  backend::KernelLimits limits() const override { return usual_->limits(); }

  const Kernel& specialize(const backend::Command& command) const override {
    const auto& dispatch = std::get<backend::Dispatch>(command.action);
    const backend::Grid& grid = dispatch.grid;
    const std::span bindings = std::span(command.bindings).first(dispatch.parameters);
    bool usual = !needs_flat_grid(grid);
    for (std::size_t i = 0; i < bindings.size() && usual; ++i) {
      usual = inline_bytes_for(info_.buffers[i], bindings[i]) == usual_variant_.inline_bytes[i];
    }
    if (usual) return *usual_;

    msl::CudaVariant variant{.flat_grid = needs_flat_grid(grid)};
    for (std::size_t i = 0; i < bindings.size(); ++i) {
      variant.inline_bytes.push_back(inline_bytes_for(info_.buffers[i], bindings[i]));
    }
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Function>& function = others_[variant];
    if (!function) function = build(variant);
    return *function;
  }

 private:
  std::unique_ptr<Function> build(const msl::CudaVariant& variant) const {
    const std::string cubin = compile_msl(*module_, info_, constants_, variant, gpu_.architecture, gpu_.cache);
    return std::make_unique<Function>(gpu_, cubin, info_.name, 0);
  }

  Gpu& gpu_;
  std::shared_ptr<const msl::Module> module_;
  const KernelInfo& info_;
  msl::ConstantValues constants_;
  msl::CudaVariant usual_variant_;
  std::unique_ptr<Function> usual_;
  mutable std::mutex mutex_;
  mutable std::map<msl::CudaVariant, std::unique_ptr<Function>> others_;
};

}  // namespace

msl::CudaVariant default_variant(const KernelInfo& kernel) {
  msl::CudaVariant variant;
  for (const ParameterInfo& parameter : kernel.buffers) {
    const bool by_value = parameter.is_reference && !parameter.writable && parameter.type.size < inline_argument_limit;
    variant.inline_bytes.push_back(
        inline_bytes_for(parameter, {.size = parameter.type.size, .is_inline = by_value && parameter.type.size > 0}));
  }
  return variant;
}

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
  constexpr int first_with_dependent_launch = 90;
  return std::make_unique<Function>(gpu, compile_native(source, gpu.architecture, gpu.cache), source.info.name,
                                    gpu.architecture >= first_with_dependent_launch ? source.early_reads : 0);
}

KernelCall::KernelCall(const backend::Command& command) {
  const auto& dispatch = std::get<backend::Dispatch>(command.action);
  const auto& function = static_cast<const Function&>(*dispatch.kernel);
  name_ = &function.name();
  may_start_early_ = function.early_reads() != 0;

  const std::size_t count = dispatch.parameters;
  for (std::size_t i = 0; i < count; ++i) {
    const backend::Binding& binding = command.bindings[i];
    addresses_.at(i) = address_of(binding);
    arguments_[i] = &addresses_[i];
    if (binding.is_inline) arguments_[i] = const_cast<std::byte*>(dispatch.inline_bytes(binding));
    const bool read_early = (function.early_reads() >> i & 1U) != 0;
    if (read_early && binding.memory != nullptr && !binding.frozen) may_start_early_ = false;
  }
  arguments_[count] = &launch_info_;

  const backend::Grid& grid = dispatch.grid;
  const bool flat = needs_flat_grid(grid);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    launch_info_.threads[axis] = grid.threads[axis];
    launch_info_.group_size[axis] = grid.group_size[axis];
    launch_info_.groups[axis] = grid.groups[axis];
    params_.grid[axis] = flat ? 1 : grid.groups[axis];
    params_.block[axis] = 1;
  }
  if (flat) params_.grid[0] = static_cast<unsigned>(grid.group_count());
  params_.block[0] = grid.threads_per_group();
  for (std::size_t i = 0; i < dispatch.threadgroup_bytes.size(); ++i) {
    // A parameter that was given no memory points past the end of any, so using it faults instead of aliasing another.
    constexpr std::uint32_t out_of_range = 1 << 20;
    launch_info_.threadgroup_offsets[i] = dispatch.threadgroup_bytes[i] > 0 ? params_.shared_bytes : out_of_range;
    params_.shared_bytes += dispatch.threadgroup_bytes[i];
  }
  params_.function = function.handle();
  params_.arguments = arguments_.data();
}

}  // namespace anymetal::cuda
