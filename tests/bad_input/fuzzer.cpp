// libFuzzer's entry points. fuzz.py runs the program, with --parser=NAME among libFuzzer's own options.
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "bad_input/fuzz_targets.h"

namespace {
std::string_view chosen_parser;
}

extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  constexpr std::string_view option = "--parser=";
  for (const std::string_view word : std::span(*words, *count)) {
    if (word.starts_with(option)) chosen_parser = word.substr(option.size());
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  anymetal::testing::feed(chosen_parser, {reinterpret_cast<const char*>(data), size});
  return 0;
}
