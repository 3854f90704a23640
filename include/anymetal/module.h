#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/bundle.h"
#include "anymetal/constants.h"
#include "anymetal/reflection.h"
#include "anymetal/source.h"

namespace anymetal {

namespace msl {
class Module;
}
namespace runtime {
class LoadedBundle;
struct Metallib;
}  // namespace runtime

/// Kernels and their reflection, from MSL source, a bundle or a `.metallib`. It needs no device, is immutable, and is
/// cheap to copy.
///
/// Only Metal can read a `.metallib`, so ask `Library::module` for its kernels and constants, and `Pipeline::info` for
/// a kernel's parameters.
class Module {
 public:
  /// Throws CompileError. Faults inside function bodies are found later, when a kernel is compiled.
  explicit Module(std::string_view text, const SourceOptions& options = {});
  /// Only source takes options. Messages name the file by `path`, whatever `options.name` is.
  static Module from_file(const std::filesystem::path& path, SourceOptions options = {});
  /// Copies what it needs. Throws FormatError.
  static Module from_bundle(std::span<const std::byte> bytes, std::string name = "<bundle>");
  /// Likewise.
  static Module from_metallib(std::span<const std::byte> bytes, std::string name = "<metallib>");

  const std::string& name() const;
  const std::vector<KernelInfo>& kernels() const;
  const std::vector<FunctionConstantInfo>& function_constants() const;

  /// Throws ArgumentError, listing the kernels that there are.
  const KernelInfo& kernel(std::string_view name) const;

  /// Compiles a kernel for "cpu" or for an NVIDIA architecture such as "sm_90", which needs NVRTC and no GPU.
  /// The code goes to the default disk cache. "metal" needs an Apple GPU. Throws CompileError.
  void compile(std::string_view kernel, std::string_view target, const Constants& constants = {}) const;

  /// Compiles in parallel, and reports failures as `Library::preload` does.
  std::vector<std::byte> to_bundle(const BundleOptions& options = {}) const;
  /// Replaces the file in one step, and only on success. Its usual extension is ".amlib".
  void write_bundle(const std::filesystem::path& path, const BundleOptions& options = {}) const;

  bool is_bundle() const { return bundle_ != nullptr; }
  /// Empty for source.
  std::span<const BundleEntry> bundle_entries() const;

  explicit Module(std::shared_ptr<const msl::Module> parsed) : parsed_(std::move(parsed)) {}
  explicit Module(std::shared_ptr<const runtime::Metallib> metallib) : metallib_(std::move(metallib)) {}
  /// Throws ArgumentError if there is no source.
  const std::shared_ptr<const msl::Module>& parsed() const;
  const runtime::LoadedBundle* loaded_bundle() const { return bundle_.get(); }
  const runtime::Metallib* metallib() const { return metallib_.get(); }

 private:
  explicit Module(std::shared_ptr<const runtime::LoadedBundle> bundle) : bundle_(std::move(bundle)) {}

  // Exactly one is set.
  std::shared_ptr<const msl::Module> parsed_;
  std::shared_ptr<const runtime::LoadedBundle> bundle_;
  std::shared_ptr<const runtime::Metallib> metallib_;
};

}  // namespace anymetal
