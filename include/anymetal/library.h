#pragma once

#include <string_view>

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
  Pipeline pipeline(std::string_view kernel, const Constants& constants = {}) const;

  Library(runtime::DeviceState& device, Module module) : device_(&device), module_(std::move(module)) {}

 private:
  runtime::DeviceState* device_;
  Module module_;
};

}  // namespace anymetal
