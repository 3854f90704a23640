#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace anymetal::metal_emulator {

struct Kernel;
class Memory;

/// The copy that setBytes makes.
struct alignas(64) InlineBlock {
  std::array<std::byte, 64> bytes;
};
using InlineBytes = std::shared_ptr<InlineBlock[]>;

// Commands have been validated, and their Step keeps the memory that they point into.
struct Dispatch {
  std::shared_ptr<const Kernel> kernel;
  std::vector<void*> arguments;
  std::vector<InlineBytes> inline_bytes;
  std::vector<std::uint32_t> threadgroup_bytes;
  std::array<std::uint32_t, 3> threads{};
  std::array<std::uint32_t, 3> group_size{};
  const std::byte* indirect_groups = nullptr;  ///< If set, it decides `threads`.
};

struct Copy {
  const std::byte* source;
  std::byte* destination;
  std::size_t size;
};

struct Fill {
  std::byte* destination;
  std::size_t size;
  std::uint8_t value;
};

struct Synchronize {
  Memory* memory;
};

using Command = std::variant<Dispatch, Copy, Fill, Synchronize>;

/// Call it without the Lock. It throws if a kernel cannot run.
void execute(const Command& command);

std::string describe(const Command& command);

}  // namespace anymetal::metal_emulator
