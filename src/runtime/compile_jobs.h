#pragma once

#include <functional>
#include <span>
#include <string>

namespace anymetal::runtime {

struct CompileJob {
  std::string label;  ///< What a message calls it.
  std::function<void()> run;
};

/// Runs every job, whichever fail, on the calling thread and up to `threads - 1` new ones. A single failure is thrown
/// as it is. Several become one error of the first one's type, which lists them all.
void run_compile_jobs(std::span<const CompileJob> jobs, unsigned threads);

}  // namespace anymetal::runtime
