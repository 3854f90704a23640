#include "backend/metal/compiler.h"

#include "backend/metal/bundled_source.h"
#include "backend/metal/devices.h"
#include "backend/metal/kernel.h"
#include "backend/metal/metallib.h"
#include "backend/metal/reflection.h"
#include "support/fail.h"
#include "support/once_map.h"

namespace anymetal::metal {
namespace {

class Compiler final : public backend::Compiler {
 public:
  Compiler(Gpu& gpu, DiskCache& cache) : gpu_(gpu), cache_(cache) {}

  std::unique_ptr<backend::Kernel> compile(const std::shared_ptr<const msl::Module>& module, const KernelInfo& kernel,
                                           const msl::ConstantValues& constants) override {
    module->require_launchable(kernel, constants);
    return build(module->self_contained_text(), module->options().fast_math, kernel, module->function_constants(),
                 constants);
  }

  std::unique_ptr<backend::Kernel> compile(const backend::NativeSource& source) override {
    fail<ArgumentError>("'{}' is not written for Metal, whose own language is MSL", source.info.name);
  }

  backend::Fit fit(const bundle::Target& target) const override { return fit_of(target); }

  std::unique_ptr<backend::Kernel> load(const backend::BundledKernel& kernel) override {
    return build(source_of(kernel.code), kernel.bundle.fast_math, kernel.info, kernel.bundle.function_constants,
                 kernel.constants);
  }

  std::unique_ptr<backend::OpenMetallib> open_metallib(std::string_view bytes, const std::string& name) override {
    return metal::open_metallib(gpu_, cache_, bytes, name);
  }

 private:
  std::unique_ptr<backend::Kernel> build(const std::string& source, bool fast_math, const KernelInfo& kernel,
                                         std::span<const FunctionConstantInfo> declared,
                                         const msl::ConstantValues& constants) {
    const Pool pool;
    const Owned<MTL::Library>& library = libraries_.get_or_build(Digest().add(source).add(fast_math ? "fast" : ""),
                                                                 [&] { return compile_library(source, fast_math); });
    cache_.count_build();
    BuiltPipeline built = build_pipeline(gpu_, *library.get(), kernel, declared, constants);
    require_same_parameters(*built.reflection, kernel);
    return std::make_unique<Kernel>(gpu_, std::move(built.state), kernel);
  }

  Owned<MTL::Library> compile_library(const std::string& source, bool fast_math) const {
    const auto options = create<MTL::CompileOptions>();
    // The version that reflection assumed.
    options->setLanguageVersion(MTL::LanguageVersion3_1);
    if (system_is_at_least(15, 18, *gpu_.device.get())) {
      options->setMathMode(fast_math ? MTL::MathModeFast : MTL::MathModeSafe);
      options->setMathFloatingPointFunctions(fast_math ? MTL::MathFloatingPointFunctionsFast
                                                       : MTL::MathFloatingPointFunctionsPrecise);
    } else {
      options->setFastMathEnabled(fast_math);
    }
    NS::Error* error = nullptr;  // Warnings come this way too.
    Owned<MTL::Library> library = NS::TransferPtr(gpu_.device->newLibrary(string_of(source), options.get(), &error));
    if (!library) throw CompileError(text_of(error));
    return library;
  }

  Gpu& gpu_;
  DiskCache& cache_;
  OnceMap<Digest, Owned<MTL::Library>> libraries_;
};

}  // namespace

std::unique_ptr<backend::Compiler> create_compiler(Gpu& gpu, DiskCache& cache) {
  return std::make_unique<Compiler>(gpu, cache);
}

}  // namespace anymetal::metal
