#pragma once

#include <string_view>
#include <vector>

#include "anymetal/module.h"
#include "anymetal/pipeline.h"

namespace anymetal {

namespace runtime {
class DeviceState;
}

/// A module's kernels on one device. Any thread may use it, and it is cheap to copy.
class Library {
 public:
  const Module& module() const { return module_; }

  /// Compiles the kernel, unless it is cached in memory or on disk. Threads that ask for the same pipeline share one
  /// compile, and block no others. Throws ArgumentError for an unknown name or a wrong constant, and CompileError.
  /// A bundle compiles nothing, and throws FormatError if it has no code that this device can run.
  Pipeline pipeline(std::string_view kernel, const Constants& constants = {}) const;

  /// Builds pipelines in parallel, so that `pipeline` finds them later. It tries all, and keeps those that succeed.
  /// One failure is thrown as `pipeline` would throw it; several as one error, of the first one's type, that lists all.
  void preload(const std::vector<Specialization>& kernels) const;
  /// Every kernel of a source, with no constant set; or everything that a bundle has.
  void preload() const;

  Library(runtime::DeviceState& device, Module module) : device_(&device), module_(std::move(module)) {}

 private:
  runtime::DeviceState* device_;
  Module module_;
};

}  // namespace anymetal
