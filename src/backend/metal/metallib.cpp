#include "backend/metal/metallib.h"

#include <dispatch/dispatch.h>

#include <algorithm>
#include <map>

#include "backend/metal/kernel.h"
#include "backend/metal/reflection.h"
#include "support/fail.h"

namespace anymetal::metal {
namespace {

class Metallib final : public backend::OpenMetallib {
 public:
  Metallib(const Gpu& gpu, DiskCache& cache, Owned<MTL::Library> library, const std::string& file)
      : gpu_(gpu), cache_(cache), library_(std::move(library)) {
    for (const NS::String* name : elements_of<NS::String>(library_->functionNames())) {
      const Pool pool;
      const auto function = NS::TransferPtr(library_->newFunction(name));
      if (!function || function->functionType() != MTL::FunctionTypeKernel) continue;
      kernels.push_back({.name = text_of(name), .location = {file}});
      for (DeclaredConstant& constant : constants_[kernels.back().name] = constants_of(*function.get())) {
        constant.info.location.file = file;
        if (std::ranges::count(function_constants, constant.info.name, &FunctionConstantInfo::name) > 0) continue;
        function_constants.push_back(constant.info);
      }
    }
  }

  std::vector<FunctionConstantInfo> constants_for(const KernelInfo& kernel) const override {
    std::vector<FunctionConstantInfo> all = own_constants(kernel);
    for (const FunctionConstantInfo& other : function_constants) {
      const auto clashes = [&](const DeclaredConstant& own) {
        return own.info.index == other.index || own.info.name == other.name;
      };
      if (std::ranges::none_of(constants_.at(kernel.name), clashes)) all.push_back(other);
    }
    return all;
  }

  backend::ReflectedKernel build(const KernelInfo& kernel, const msl::ConstantValues& constants) const override {
    for (const auto& [constant, is_required] : constants_.at(kernel.name)) {
      if (!is_required || constants.contains(constant.index)) continue;
      fail<ArgumentError>("kernel '{}' needs a value for function constant '{}' (index {}, {})", kernel.name,
                          constant.name, constant.index, constant.type.name);
    }
    const Pool pool;
    cache_.count_build();
    BuiltPipeline built = build_pipeline(gpu_, *library_.get(), kernel, own_constants(kernel), constants);
    KernelInfo info = kernel;
    reflect_parameters(*built.reflection, info);
    return {info, std::make_unique<Kernel>(gpu_, std::move(built.state), info)};
  }

 private:
  std::vector<FunctionConstantInfo> own_constants(const KernelInfo& kernel) const {
    std::vector<FunctionConstantInfo> own;
    for (const DeclaredConstant& constant : constants_.at(kernel.name)) own.push_back(constant.info);
    return own;
  }

  const Gpu& gpu_;
  DiskCache& cache_;
  Owned<MTL::Library> library_;
  std::map<std::string, std::vector<DeclaredConstant>> constants_;  ///< By kernel.
};

}  // namespace

std::unique_ptr<backend::OpenMetallib> open_metallib(const Gpu& gpu, DiskCache& cache, std::string_view bytes,
                                                     const std::string& name) {
  const Pool pool;
  dispatch_data_t data = dispatch_data_create(bytes.data(), bytes.size(), nullptr, DISPATCH_DATA_DESTRUCTOR_DEFAULT);
  if (data == nullptr) fail<OutOfMemoryError>("cannot copy the {} bytes of {}", bytes.size(), name);
  NS::Error* error = nullptr;
  Owned<MTL::Library> library = NS::TransferPtr(gpu.device->newLibrary(data, &error));
  dispatch_release(data);
  if (!library) fail<FormatError>("{} cannot load {}: {}", gpu.info.name, name, text_of(error));
  return std::make_unique<Metallib>(gpu, cache, std::move(library), name);
}

}  // namespace anymetal::metal
