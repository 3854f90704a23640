// The values that cross Metal's interface. The emulator is built by a compiler that cannot read metal-cpp.
#pragma once

#include <cstddef>

namespace anymetal::metal_emulator {

struct Size {
  std::size_t width, height, depth;
};

struct Range {
  std::size_t location, length;
};

inline constexpr std::size_t slot_count = 31;
inline constexpr std::size_t max_group_threads = 1024;
inline constexpr std::size_t max_threadgroup_memory = 32768;

namespace command_buffer_error {
inline constexpr long timeout = 2;
inline constexpr long page_fault = 3;
inline constexpr long invalid_resource = 9;
}  // namespace command_buffer_error

namespace library_error {
inline constexpr long unsupported = 1;
inline constexpr long compile_failure = 3;
inline constexpr long function_not_found = 5;
}  // namespace library_error

}  // namespace anymetal::metal_emulator
