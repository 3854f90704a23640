#pragma once

#include <string>

#include "msl/kernel_test.h"

namespace anymetal::testing {

/// Runs many `CHECK(condition)`s, written in MSL, in one kernel.
class CheckTest : public KernelTest {
 protected:
  /// `body` sees `lane`, and `zero` and `one`, whose values the compiler cannot know.
  void check(const std::string& declarations, const std::string& body, unsigned threads = 1,
             const Constants& constants = {}) {
    const std::string source =
        "\n#define CHECK(...) if (!all(__VA_ARGS__) && out[id] <= 0) out[id] = __LINE__\n" + declarations +
        "\nkernel void k(device int* out, constant int& zero, uint id [[thread_position_in_grid]],"
        " uint lane [[thread_index_in_simdgroup]]) { const int one = zero + 1;\n#line 1\n" +
        body + "\nif (out[id] == 0) out[id] = -1; }";
    if (!load(source, constants)) return;
    const auto out = run<int>(threads, {.threads = {threads}, .group_size = {threads}}, {0});
    for (unsigned id = 0; id < threads; ++id) {
      ASSERT_EQ(out[id], -1) << "thread " << id << " failed at " << line_of(body, out[id]);
    }
  }

 private:
  static std::string line_of(const std::string& text, int number) {
    std::size_t start = 0;
    while (--number > 0) start = text.find('\n', start) + 1;
    return text.substr(start, text.find('\n', start) - start);
  }
};

}  // namespace anymetal::testing
