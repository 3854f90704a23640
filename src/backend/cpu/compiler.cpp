#include "backend/cpu/compiler.h"

#include "support/fail.h"

namespace anymetal::cpu {
namespace {

class Compiler final : public backend::Compiler {
 public:
  explicit Compiler(DiskCache& cache) : cache_(cache) {}

  std::unique_ptr<backend::Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                           const msl::ConstantValues& constants) override {
    return std::make_unique<Kernel>(*module, kernel, constants, cache_);
  }

  std::unique_ptr<backend::Kernel> compile(const backend::NativeSource& source) override {
    fail<ArgumentError>("'{}' is not written for the CPU, whose tuned ops are native commands", source.info.name);
  }

 private:
  DiskCache& cache_;
};

}  // namespace

std::unique_ptr<backend::Compiler> create_compiler(DiskCache& cache) {
  return std::make_unique<Compiler>(cache);
}

bool compile_for(std::string_view target, const msl::Module& module, const KernelInfo& kernel,
                 const msl::ConstantValues& constants, DiskCache& cache) {
  if (target != "cpu") return false;
  const CompiledKernel compiled(module, kernel, constants, cache);
  return true;
}

}  // namespace anymetal::cpu
