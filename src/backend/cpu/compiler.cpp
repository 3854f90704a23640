#include "backend/cpu/compiler.h"

#include <algorithm>

#include "backend/cpu/host_compiler.h"
#include "backend/cpu/instruction_sets.h"
#include "backend/cpu/static_memory.h"
#include "msl/stdlib/cpu_abi.h"
#include "support/fail.h"

namespace anymetal::cpu {
namespace {

constexpr const char* binary_name = "library";

class Compiler final : public backend::Compiler {
 public:
  Compiler(DiskCache& cache, bool checks) : cache_(cache), checks_(checks) {}

  std::unique_ptr<backend::Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                           const msl::ConstantValues& constants) override {
    if (checks_) return std::make_unique<Kernel>(kernel, module, constants, cache_);
    return std::make_unique<Kernel>(kernel, compile_shared_library(*module, kernel, constants, cache_));
  }

  std::unique_ptr<backend::Kernel> compile(const backend::NativeSource& source) override {
    fail<ArgumentError>("'{}' is not written for the CPU, whose tuned ops are native commands", source.info.name);
  }

  backend::Fit fit(const bundle::Target& target) const override {
    if (auto refusal = target.refusal_on(host_platform(), abi::version)) return {*refusal};
    std::string missing;
    for (const std::string& feature : target.features) {
      if (!host_has_feature(feature)) missing += (missing.empty() ? "" : ", ") + feature;
    }
    if (!missing.empty()) return {"needs features that this CPU lacks: " + missing};
    return {.rank = static_cast<int>(target.features.size())};
  }

  std::unique_ptr<backend::Kernel> load(const backend::BundledKernel& kernel) override {
    return std::make_unique<Kernel>(kernel.info, kernel.code.binary(binary_name));
  }

 private:
  DiskCache& cache_;
  bool checks_;
};

}  // namespace

Kernel::Kernel(KernelInfo info, const std::string& library)
    : info_(std::move(info)),
      code_(std::make_unique<CompiledKernel>(library)),
      static_threadgroup_bytes_(code_->static_threadgroup_bytes()) {}

Kernel::Kernel(KernelInfo info, const std::shared_ptr<const msl::Module>& module, const msl::ConstantValues& constants,
               DiskCache& cache)
    : info_(std::move(info)) {
  const msl::Translation source = module->translate_for_checker(info_, constants);
  std::string library = compile_for_checker(source, *module, info_, cache);
  code_ = std::make_unique<CompiledKernel>(library);
  checked_ = std::make_unique<CheckedKernel>(*code_, std::move(library), module, info_);
  // Only an optimiser drops the variables that are never used, which take no room on a GPU either.
  static_threadgroup_bytes_ =
      source.has_moved_variables
          ? measure_threadgroup_variables(compile_shared_library(*module, info_, constants, cache))
          : 0;
}

backend::KernelLimits Kernel::limits() const {
  const std::size_t taken = static_threadgroup_bytes_;
  return {.max_threads_per_group = std::min(kernel_limits.max_threads_per_group, code_->max_threads()),
          .max_threadgroup_bytes = max_threadgroup_bytes - std::min<std::size_t>(taken, max_threadgroup_bytes),
          .static_threadgroup_bytes = taken,
          .simd_width = abi::simd_width};
}

std::unique_ptr<backend::Compiler> create_compiler(DiskCache& cache, bool checks) {
  return std::make_unique<Compiler>(cache, checks && can_check_kernels);
}

std::optional<std::vector<bundle::Code>> compile_for(std::string_view target, const backend::OfflineJob& job) {
  std::vector<bundle::Code> builds;
  if (target == "cpu" && !job.for_bundle) {
    const CompiledKernel loads(compile_shared_library(job.module, job.kernel, job.constants, job.cache));
    return builds;
  }
  // These are not loaded, since this processor may lack their features.
  for (const InstructionSet& set : instruction_sets_for(target)) {
    bundle::Code& code = builds.emplace_back();
    code.binaries[binary_name] = compile_shared_library(job.module, job.kernel, job.constants, job.cache, set.name);
    code.target = {.name = "cpu:" + set.name,
                   .platform = host_platform(),
                   .features = set.features,
                   .compiler = describe_compiler(job.cache),
                   .abi = abi::version};
  }
  if (builds.empty()) return std::nullopt;
  return builds;
}

}  // namespace anymetal::cpu
