#pragma once

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <string>

#include "support/each_device.h"

namespace anymetal::testing {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;  // Time and memory then say nothing about the product.
#else
inline constexpr bool is_sanitized = false;
#endif

/// Each copy may use its number as `{0}`, and the next as `{1}`.
inline std::string numbered(std::size_t count, std::string_view pattern) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

inline std::string repeated(std::size_t count, std::string_view part) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += part;
  return text;
}

/// Processor time, which other work on the machine disturbs least.
inline double seconds_of(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

/// Of the process, which CTest starts anew for each test.
inline long peak_mebibytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss >> 20;
#else
  return usage.ru_maxrss >> 10;
#endif
}

template <class E>
void expect_prompt_refusal(const std::string& name, const std::function<void()>& work, const std::string& words) {
  const auto refuse = [&] { EXPECT_THAT(work, fails_with<E>(words)) << name; };
  double seconds = seconds_of(refuse);
  // A shared machine's speed varies.
  for (int again = 0; again < 2 && seconds >= 2; ++again) seconds = seconds_of(refuse);
  fmt::print("refusal: {}: {:.2f} s, {} MiB\n", name, seconds, peak_mebibytes());
  if (is_sanitized) return;
  EXPECT_LT(seconds, 2) << name;
  EXPECT_LT(peak_mebibytes(), 1024) << name;
}

/// `prepare` makes an input of a size, and returns the work on it. Quadratic work would give a ratio of 100.
inline void expect_linear(const std::string& name, std::size_t small,
                          const std::function<std::function<void()>(std::size_t)>& prepare) {
  const auto least = [&](std::size_t size, int tries) {
    const std::function<void()> work = prepare(size);
    double best = seconds_of(work);
    while (--tries > 0) best = std::min(best, seconds_of(work));
    return best;
  };
  const double ratio = least(10 * small, 2) / least(small, 3);
  fmt::print("growth: {}: {:.1f}\n", name, ratio);
  EXPECT_LT(ratio, 25) << name;
}

}  // namespace anymetal::testing
