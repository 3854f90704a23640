#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "msl/module.h"
#include "support/disk_cache.h"

namespace anymetal::cpu {

/// Compiles a translation to the bytes of a shared library, with `ANYMETAL_CXX` or else the clang++ or g++ on PATH.
/// A cache hit starts no process. Throws CompileError, whose message `explain` makes from the compiler's log.
std::string compile_shared_library(const msl::Translation& source, DiskCache& cache,
                                   const std::function<std::string(std::string_view log)>& explain);

}  // namespace anymetal::cpu
