#include "library.h"

#include <algorithm>

#include "foundation.h"
#include "function.h"
#include "metal_types.h"
#include "method.h"
#include "msl/module.h"

namespace anymetal::metal_emulator {
namespace {

class Library final : public GpuObject {
 public:
  Library(Gpu& owner, std::shared_ptr<const msl::Module> module)
      : GpuObject(type(), owner), module_(std::move(module)) {}

 private:
  Handle* function_names() const {
    const auto names = std::make_shared<Array>();
    for (const KernelInfo& kernel : module_->kernels())
      names->elements.push_back(std::make_shared<String>(kernel.name));
    // Metal promises no order.
    std::ranges::reverse(names->elements);
    return autoreleased(names);
  }

  std::shared_ptr<Function> find(const String& name) const {
    const auto found = std::ranges::find(module_->kernels(), name.text, &KernelInfo::name);
    return found != module_->kernels().end() ? std::make_shared<Function>(gpu, module_, *found) : nullptr;
  }

  Handle* function(const String& name) const { return owned(find(name)); }

  Handle* specialized_function(const String& name, const FunctionConstantValues& values, Handle** error) const {
    const std::shared_ptr<Function> found = find(name);
    if (!found) return fail_with(error, library_error::function_not_found, "there is no function named " + name.text);
    if (const auto refusal = found->specialize(values))
      return fail_with(error, library_error::compile_failure, *refusal);
    return owned(found);
  }

  static const Class& type() {
    static const Class& type = define_class(
        "MTLLibrary", Lifetime::lasting,
        {method<&Library::function_names>("functionNames"), method<&Library::function>("newFunctionWithName:"),
         method<&Library::specialized_function>("newFunctionWithName:constantValues:error:")});
    return type;
  }

  std::shared_ptr<const msl::Module> module_;
};

/// The parser looks among built-in headers before it looks on disk, so these keep it from the disk.
std::vector<EmbeddedFile> refusing_headers(std::string_view source) {
  constexpr std::string_view directive = "include";
  std::vector<EmbeddedFile> headers;
  for (auto at = source.find(directive); at != std::string_view::npos; at = source.find(directive, at + 1)) {
    const std::size_t open = source.find_first_not_of(" \t", at + directive.size());
    if (open == std::string_view::npos || source[open] != '"') continue;
    headers.push_back({source.substr(open + 1, source.find('"', open + 1) - open - 1),
                       "#error file not found: a library made from source has no include folders\n"});
  }
  return headers;
}

Handle* parse_library(Gpu& gpu, std::string_view source, bool fast_math, Handle** error) {
  const std::string text(source);
  std::shared_ptr<const msl::Module> module;
  try {
    const Unlocked unlocked;
    module = std::make_shared<msl::Module>(text, SourceOptions{.name = "program_source", .fast_math = fast_math},
                                           refusing_headers(text));
  } catch (const std::exception& failure) {
    return fail_with(error, library_error::compile_failure, failure.what());
  }
  return owned(std::make_shared<Library>(gpu, std::move(module)));
}

}  // namespace

Handle* compile_library(Gpu& gpu, std::string_view source, const CompileOptions* options, Handle** error) {
  if (options != nullptr && !options->language_is_available()) {
    return fail_with(error, library_error::compile_failure, "this system does not have that version of the language");
  }
  return parse_library(gpu, source, options == nullptr || options->fast_math(), error);
}

Handle* load_library(Gpu& gpu, std::string_view data, Handle** error) {
  constexpr std::string_view magic = "MTLB";
  if (!data.starts_with(magic)) return fail_with(error, library_error::unsupported, "Invalid library file");
  return parse_library(gpu, data.substr(magic.size()), false, error);
}

}  // namespace anymetal::metal_emulator
