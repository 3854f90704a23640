#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/reflection.h"

// What a bundle holds. docs/kernels.md specifies how it is stored.
namespace anymetal::bundle {

/// What code was compiled for, and by what.
struct Target {
  std::string name;                   ///< Such as "cpu:x86-64-v3" or "sm_90".
  std::string platform;               ///< Such as "x86_64-linux", or "cuda".
  std::vector<std::string> features;  ///< Of the CPU, which the code may use without asking.
  std::string compiler;
  std::uint32_t abi = 0;  ///< The version of the platform's contract between a kernel and the runtime.

  /// Why a device of that platform and ABI cannot run the code, as the end of the sentence "This target ...".
  std::optional<std::string> refusal_on(std::string_view device_platform, std::uint32_t device_abi) const;
};

struct Code {
  Target target;
  std::map<std::string, std::string> binaries;  ///< By names that the backend chooses.

  /// Throws FormatError if there is none of that name.
  const std::string& binary(const std::string& name) const;
};

struct Entry {
  std::string kernel;
  /// By index, the function constants that the code depends on, and no others. An empty one was left unset.
  std::map<std::uint32_t, std::optional<std::vector<std::byte>>> constants;
  Code code;
};

struct Contents {
  bool fast_math = false;
  std::vector<KernelInfo> kernels;
  std::vector<FunctionConstantInfo> function_constants;
  std::vector<Entry> entries;
};

}  // namespace anymetal::bundle
