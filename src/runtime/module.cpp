#include "anymetal/module.h"

#include <algorithm>

#include "bundle/container.h"
#include "runtime/bundles.h"
#include "runtime/constants.h"
#include "runtime/metallib.h"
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

DiskCache default_disk_cache() {
  const DeviceOptions defaults = runtime::resolve_options({});
  return DiskCache(defaults.cache_dir.value(), defaults.cache_size.value());
}

std::string build_bundle(const Module& module, const BundleOptions& options) {
  DiskCache cache = default_disk_cache();
  return runtime::build_bundle(module, options, cache, runtime::resolve_options({}).threads.value());
}

}  // namespace

Module::Module(std::string_view text, const SourceOptions& options)
    : parsed_(std::make_shared<const msl::Module>(text, options)) {}

Module Module::from_file(const std::filesystem::path& path, SourceOptions options) {
  options.name = path.string();
  const std::string file = read_file(path, bundle::max_bytes);
  refuse_utf16(path, file);
  const bool is_metallib = runtime::is_metallib(file) || path.extension() == ".metallib";
  if (!is_metallib && !bundle::is_binary(file) && path.extension() != bundle::file_extension) {
    return Module(file, options);
  }

  Module module = (is_metallib ? from_metallib : from_bundle)(std::as_bytes(std::span(file)), options.name);
  if (!options.include_dirs.empty() || !options.defines.empty() || options.fast_math) {
    fail<ArgumentError>("{} is a {}, so include folders, defines and fast math can no longer affect it", options.name,
                        is_metallib ? "Metal library" : "bundle");
  }
  return module;
}

Module Module::from_bundle(std::span<const std::byte> bytes, std::string name) {
  const std::string_view file(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return Module(std::make_shared<const runtime::LoadedBundle>(file, std::move(name)));
}

Module Module::from_metallib(std::span<const std::byte> bytes, std::string name) {
  return Module(runtime::read_metallib({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, std::move(name)));
}

const std::string& Module::name() const {
  if (metallib_) return metallib_->name;
  return bundle_ ? bundle_->name() : parsed_->options().name;
}

const std::vector<KernelInfo>& Module::kernels() const {
  if (metallib_) return metallib_->opened().kernels;
  return bundle_ ? bundle_->contents().kernels : parsed_->kernels();
}

const std::vector<FunctionConstantInfo>& Module::function_constants() const {
  if (metallib_) return metallib_->opened().function_constants;
  return bundle_ ? bundle_->contents().function_constants : parsed_->function_constants();
}

std::span<const BundleEntry> Module::bundle_entries() const {
  return bundle_ ? bundle_->entries() : std::span<const BundleEntry>();
}

const std::shared_ptr<const msl::Module>& Module::parsed() const {
  if (!parsed_) {
    fail<ArgumentError>("{} is a {}, which has no source to compile", name(), bundle_ ? "bundle" : "Metal library");
  }
  return parsed_;
}

const KernelInfo& Module::kernel(std::string_view name) const {
  for (const KernelInfo& candidate : kernels()) {
    if (candidate.name == name) return candidate;
  }
  fail<ArgumentError>("{} has no kernel '{}'; it has {}", this->name(), name, nearest_kernel_names(kernels(), name));
}

void Module::compile(std::string_view kernel, std::string_view target, const Constants& constants) const {
  const KernelInfo& info = this->kernel(kernel);
  const msl::ConstantValues values = runtime::resolve_constants(*this, info, constants);
  DiskCache cache = default_disk_cache();
  runtime::compile_for_target(target, {*parsed(), info, values, cache});
}

std::vector<std::byte> Module::to_bundle(const BundleOptions& options) const {
  const std::string file = build_bundle(*this, options);
  const std::span bytes = std::as_bytes(std::span(file));
  return {bytes.begin(), bytes.end()};
}

void Module::write_bundle(const std::filesystem::path& path, const BundleOptions& options) const {
  namespace fs = std::filesystem;
  std::error_code absent;
  if (fs::exists(path, absent) && !fs::is_regular_file(path, absent)) {
    fail<ArgumentError>("cannot write a bundle to '{}', which is not a regular file", path.string());
  }
  if (fs::equivalent(path, name(), absent)) fail<ArgumentError>("the bundle would replace its source, '{}'", name());
  write_file(path, build_bundle(*this, options), FileAccess::Usual);
}

}  // namespace anymetal
