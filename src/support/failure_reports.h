#pragma once

#include <atomic>
#include <cstdint>

namespace anymetal {

/// Grows whenever a failure of work on any device is thrown at the user.
inline std::atomic<std::uint64_t> failure_reports = 0;

}  // namespace anymetal
