#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "anymetal/reflection.h"
#include "anymetal/source.h"
#include "anymetal/value.h"

namespace anymetal {

namespace msl {
class Module;
}

/// The value of one function constant, by name or by index.
struct Constant {
  Constant(std::string name, Value constant) : key(std::move(name)), value(std::move(constant)) {}
  template <std::integral Index>
  Constant(Index index, Value constant) : key(static_cast<std::int64_t>(index)), value(std::move(constant)) {}

  std::variant<std::string, std::int64_t> key;
  Value value;
};

using Constants = std::vector<Constant>;

/// MSL source, preprocessed and reflected. It needs no device, is immutable, and is cheap to copy.
class Module {
 public:
  /// Throws CompileError. Faults inside function bodies are found later, when a kernel is compiled.
  explicit Module(std::string_view text, const SourceOptions& options = {});
  /// Messages name the file by `path`, whatever `options.name` is.
  static Module from_file(const std::filesystem::path& path, SourceOptions options = {});

  const std::string& name() const;
  const std::vector<KernelInfo>& kernels() const;
  const std::vector<FunctionConstantInfo>& function_constants() const;

  /// Throws ArgumentError, listing the kernels that there are.
  const KernelInfo& kernel(std::string_view name) const;

  /// Compiles a kernel for "cpu" or for an NVIDIA architecture such as "sm_90", which needs NVRTC and no GPU.
  /// The code goes to the default disk cache. Throws CompileError.
  void compile(std::string_view kernel, std::string_view target, const Constants& constants = {}) const;

  explicit Module(std::shared_ptr<const msl::Module> parsed) : parsed_(std::move(parsed)) {}
  const std::shared_ptr<const msl::Module>& parsed() const { return parsed_; }

 private:
  std::shared_ptr<const msl::Module> parsed_;
};

}  // namespace anymetal
