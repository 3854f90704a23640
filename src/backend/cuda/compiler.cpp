#include "backend/cuda/compiler.h"

#include <charconv>

#include "backend/cuda/bundled_kernel.h"
#include "backend/cuda/kernel.h"
#include "backend/cuda/nvrtc.h"
#include "support/fail.h"

namespace anymetal::cuda {
namespace {

constexpr std::string_view platform = "cuda";

/// 90 for "sm_90".
std::optional<int> architecture_of(std::string_view target) {
  constexpr std::string_view prefix = "sm_";
  if (!target.starts_with(prefix)) return std::nullopt;
  int architecture = 0;
  const char* end = target.data() + target.size();
  const std::from_chars_result parsed = std::from_chars(target.data() + prefix.size(), end, architecture);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return architecture;
}

class Compiler final : public backend::Compiler {
 public:
  explicit Compiler(Gpu& gpu) : gpu_(gpu) {}

  std::unique_ptr<backend::Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                           const msl::ConstantValues& constants) override {
    return load_kernel(gpu_, module, kernel, constants);
  }

  std::unique_ptr<backend::Kernel> compile(const backend::NativeSource& source) override {
    return load_kernel(gpu_, source);
  }

  backend::Fit fit(const bundle::Target& target) const override {
    if (auto refusal = target.refusal_on(platform, msl::cuda_abi_version)) return {*refusal};
    // A cubin runs on its own generation, from its own minor version up.
    const int built_for = architecture_of(target.name).value_or(0);
    if (built_for / 10 != gpu_.architecture / 10 || built_for > gpu_.architecture) return {"is for other GPUs"};
    return {.rank = built_for};
  }

  std::unique_ptr<backend::Kernel> load(const backend::BundledKernel& kernel) override {
    return load_bundled_kernel(gpu_, kernel.info, kernel.code);
  }

 private:
  Gpu& gpu_;
};

}  // namespace

std::unique_ptr<backend::Compiler> create_compiler(Gpu& gpu) {
  return std::make_unique<Compiler>(gpu);
}

std::optional<std::vector<bundle::Code>> compile_for(std::string_view target, const backend::OfflineJob& job) {
  const std::optional<int> architecture = architecture_of(target);
  if (!architecture) return std::nullopt;
  std::vector<bundle::Code> builds;
  if (!job.for_bundle) {
    compile_msl(job.module, job.kernel, job.constants, default_variant(job.kernel), *architecture, job.cache);
    return builds;
  }
  bundle::Code& code = builds.emplace_back();
  code.binaries = compile_bundled_variants(job, *architecture);
  code.target = {.name = fmt::format("sm_{}", *architecture),
                 .platform = std::string(platform),
                 .compiler = describe_nvrtc(),
                 .abi = msl::cuda_abi_version};
  return builds;
}

}  // namespace anymetal::cuda
