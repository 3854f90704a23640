#include "anymetal/module.h"

#include <algorithm>

#include "backend/registry.h"
#include "runtime/constants.h"
#include "runtime/options.h"
#include "support/fail.h"
#include "support/files.h"

namespace anymetal {
namespace {

/// Real libraries have hundreds of kernels, so this names the few that begin most like `wanted`.
std::string nearest_kernel_names(const std::vector<KernelInfo>& kernels, std::string_view wanted) {
  constexpr std::size_t most = 8;
  std::vector<std::string_view> names;
  names.reserve(kernels.size());
  for (const KernelInfo& kernel : kernels) names.push_back(kernel.name);
  const auto shared_prefix = [&](std::string_view name) {
    return std::mismatch(name.begin(), name.end(), wanted.begin(), wanted.end()).first - name.begin();
  };
  std::stable_sort(names.begin(), names.end(), [&](auto a, auto b) { return shared_prefix(a) > shared_prefix(b); });

  std::string text;
  for (std::size_t i = 0; i < std::min(most, names.size()); ++i)
    text += fmt::format("{}{}", i > 0 ? ", " : "", names[i]);
  if (names.size() > most) text += fmt::format(" and {} more", names.size() - most);
  return names.empty() ? "none" : text;
}

}  // namespace

Module::Module(std::string_view text, const SourceOptions& options)
    : parsed_(std::make_shared<const msl::Module>(text, options)) {}

Module Module::from_file(const std::filesystem::path& path, SourceOptions options) {
  options.name = path.string();
  return Module(read_file(path), options);
}

const std::string& Module::name() const {
  return parsed_->options().name;
}

const std::vector<KernelInfo>& Module::kernels() const {
  return parsed_->kernels();
}

const std::vector<FunctionConstantInfo>& Module::function_constants() const {
  return parsed_->function_constants();
}

const KernelInfo& Module::kernel(std::string_view name) const {
  for (const KernelInfo& candidate : kernels()) {
    if (candidate.name == name) return candidate;
  }
  fail<ArgumentError>("{} has no kernel '{}'; it has {}", this->name(), name, nearest_kernel_names(kernels(), name));
}

void Module::compile(std::string_view kernel, std::string_view target, const Constants& constants) const {
  const KernelInfo& info = this->kernel(kernel);
  const msl::ConstantValues values = runtime::resolve_constants(*this, constants);
  DiskCache cache(runtime::resolve_options({}).cache_dir.value());
  for (const backend::Driver& driver : backend::drivers()) {
    if (driver.compile(target, *parsed_, info, values, cache)) return;
  }
  fail<ArgumentError>("there is no target '{}'; the targets are cpu and NVIDIA architectures such as sm_90", target);
}

}  // namespace anymetal
