#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

// What the runtime hands to a backend. All of it has been validated, and its memory outlives its execution.
namespace anymetal::backend {

class Kernel;
class Memory;

/// A byte range of `memory`, or of the dispatch's inline data. With neither, the slot is unbound or empty.
struct Binding {
  Memory* memory = nullptr;
  std::size_t offset = 0;
  std::size_t size = 0;
  bool writes = false;
  bool frozen = false;
  bool is_inline = false;
  bool is_unbound = false;  ///< It may have inline zeros all the same.
};

struct Grid {
  std::array<std::uint32_t, 3> threads;
  std::array<std::uint32_t, 3> group_size;
  std::array<std::uint32_t, 3> groups;

  std::uint32_t threads_per_group() const { return group_size[0] * group_size[1] * group_size[2]; }
  /// Below 2^31.
  std::uint64_t group_count() const { return std::uint64_t{groups[0]} * groups[1] * groups[2]; }
};

/// Aligned for every MSL type.
struct alignas(32) InlineWord {
  std::array<std::byte, 32> bytes;
};

/// An inline argument is followed by zeros up to this size, so that a backend can pass it in one of a few sizes.
constexpr std::size_t inline_capacity(std::size_t size) {
  return std::max<std::size_t>(64, std::bit_ceil(size));
}

/// Has one binding per buffer parameter, in the order of declaration; then the group counts, if it is indirect; then
/// any buffers that the kernel reaches through pointers.
struct Dispatch {
  const Kernel* kernel = nullptr;
  std::uint32_t parameters = 0;
  /// The group counts are three 32-bit words, read when the dispatch starts. Of `grid`, only `group_size` counts.
  bool indirect = false;
  Grid grid{};
  std::vector<InlineWord> inline_data;
  std::vector<std::uint32_t> threadgroup_bytes;  ///< Per threadgroup parameter. Each takes a multiple of 16.

  const std::byte* inline_bytes(const Binding& binding) const {
    return reinterpret_cast<const std::byte*>(inline_data.data()) + binding.offset;
  }
};

/// Has two bindings that do not overlap: the source, then the target.
struct Copy {};

/// Has one binding, which the pattern covers from its first byte.
struct Fill {
  std::array<std::byte, 4> pattern{};

  /// The fewest bytes that repeat.
  std::size_t period() const {
    if (pattern[0] != pattern[2] || pattern[1] != pattern[3]) return 4;
    return pattern[0] == pattern[1] ? 1 : 2;
  }
  std::uint32_t word() const { return std::bit_cast<std::uint32_t>(pattern); }
};

/// Has one binding, of mirrored memory, and makes one copy of it equal to the other. It is never in an Executable.
struct Mirror {
  bool to_device = false;
};

/// Does nothing. It saves edges where many commands follow many others.
struct Barrier {};

/// Each backend derives its own context from this, and passes no other.
struct NativeContext {
  std::span<void* const> addresses;  ///< Of the bindings, as the device sees them.

  template <class T>
  T* address(std::size_t binding) const {
    return static_cast<T*>(addresses[binding]);
  }
};

/// Work that is no pipeline, such as a vendor's matmul. It touches only its bindings. A backend may call `run` once
/// and replay what it did, on any thread. `run` must own no buffer, since the device's lock may be held when it dies.
struct Native {
  std::function<void(const NativeContext&)> run;
  std::string_view name = "native command";  ///< Never freed.
};

struct Command {
  std::vector<Binding> bindings;
  std::variant<Dispatch, Copy, Fill, Mirror, Native, Barrier> action;
  /// The earlier commands of the same list that must end before this one starts, latest first. Order is transitive:
  /// most edges that others imply are left out.
  std::vector<std::uint32_t> after;
};

}  // namespace anymetal::backend
