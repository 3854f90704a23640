#pragma once

#include <string>
#include <vector>

#include "support/settings.h"

namespace anymetal::testing {

#ifdef __APPLE__
inline constexpr const char* platform_gpu = "metal";
#else
inline constexpr const char* platform_gpu = "cuda";
#endif

/// The CPU and the platform's GPU, or else the one that ANYMETAL_TEST_BACKEND names.
inline std::vector<std::string> tested_backends() {
  if (const auto only = settings::text("ANYMETAL_TEST_BACKEND")) return {*only};
  return {"cpu", platform_gpu};
}

/// Whether an absent backend fails its tests, rather than skipping them.
inline bool gpu_is_required() {
  return settings::text("ANYMETAL_TEST_BACKEND") || settings::flag("ANYMETAL_TEST_REQUIRE_GPU").value_or(false);
}

}  // namespace anymetal::testing
