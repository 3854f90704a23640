#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "msl/module.h"
#include "support/disk_cache.h"

namespace anymetal::cpu {

/// Compiles a kernel to the bytes of a shared library, with `ANYMETAL_CXX` or else the clang++ or g++ on PATH. It is
/// for the named InstructionSet, or else for this very processor. A cache hit starts no process. Throws CompileError.
std::string compile_shared_library(const msl::Module& module, const KernelInfo& kernel,
                                   const msl::ConstantValues& constants, DiskCache& cache,
                                   std::optional<std::string_view> instruction_set = std::nullopt);

/// Likewise, for a CheckedKernel.
std::string compile_for_checker(const msl::Translation& source, const msl::Module& module, const KernelInfo& kernel,
                                DiskCache& cache);

/// Throws CompileError, saying how to get one, if there is no such compiler.
void require_host_compiler();

/// The name and version of that compiler, in its own words.
std::string describe_compiler(DiskCache& cache);

}  // namespace anymetal::cpu
