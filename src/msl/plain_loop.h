#pragma once

#include <optional>

#include "msl/program.h"

namespace anymetal::msl {

/// What helps the CPU to run a kernel whose threads never wait as one tight loop.
struct PlainLoop {
  /// An integer in a `constant` reference.
  struct Bound {
    std::size_t buffer = 0;  ///< Among the KernelInfo's buffers.
    std::size_t offset = 0;
    DType type = DType::UInt32;
  };

  /// The kernel cannot tell where one group ends and the next begins.
  bool ignores_groups = false;
  /// What it seems to compare its x position with, as in `if (i < n)`. The positions below that get a loop of their
  /// own, without the test and its masked stores. A wrong guess costs only time.
  std::optional<Bound> bound;
};

PlainLoop plain_loop_of(const Tokens& tokens, const Kernel& kernel, const KernelInfo& info);

}  // namespace anymetal::msl
