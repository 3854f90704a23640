#pragma once

#include <fmt/core.h>

#include "anymetal/error.h"

namespace anymetal {

/// Throws `E` with a formatted message.
template <class E, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw E(fmt::format(format, args...));
}

}  // namespace anymetal
