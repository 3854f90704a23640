#include "backend/cuda/compiler.h"

#include <charconv>

#include "backend/cuda/kernel.h"

namespace anymetal::cuda {
namespace {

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

 private:
  Gpu& gpu_;
};

}  // namespace

std::unique_ptr<backend::Compiler> create_compiler(Gpu& gpu) {
  return std::make_unique<Compiler>(gpu);
}

bool compile_for(std::string_view target, const msl::Module& module, const KernelInfo& kernel,
                 const msl::ConstantValues& constants, DiskCache& cache) {
  constexpr std::string_view prefix = "sm_";
  if (!target.starts_with(prefix)) return false;
  int architecture = 0;
  const char* end = target.data() + target.size();
  const std::from_chars_result parsed = std::from_chars(target.data() + prefix.size(), end, architecture);
  if (parsed.ec != std::errc() || parsed.ptr != end) return false;
  compile_msl(module, kernel, constants, default_variant(kernel), architecture, cache);
  return true;
}

}  // namespace anymetal::cuda
