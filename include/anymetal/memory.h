#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace anymetal {

enum class Storage : std::uint8_t {
  Private,  ///< The device's own memory: fastest for kernels. The host uploads and downloads it, and cannot map it.
  Shared,   ///< Host memory that kernels can reach.
  Managed,  ///< The device's own memory, with a copy that the host maps. Flushing and invalidating keep them equal.
};

struct MemoryProperties {
  bool device_local = false;  ///< Kernels reach it at full speed.
  bool host_visible = false;  ///< It can be mapped.
  bool coherent = false;      ///< A mapping needs no `flush` or `invalidate`.
  bool cached = false;        ///< The host reads it at full speed.

  bool operator==(const MemoryProperties&) const = default;
};

/// What a buffer may be used for. Values combine with `|`.
enum class Usage : std::uint8_t {
  Transfer = 1,  ///< Copies, fills, updates, uploads and downloads.
  Dispatch = 2,  ///< Kernels and ops.
  Indirect = 4,  ///< The group counts of an indirect dispatch.
  Mapping = 8,
  All = 15,
};

constexpr Usage operator|(Usage a, Usage b) {
  return static_cast<Usage>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}
constexpr bool includes(Usage all, Usage some) {
  return (all | some) == all;
}

/// What commands and mappings may do to a buffer. A `device` pointer that is not `const` counts as a write alone.
enum class AllowedAccess : std::uint8_t { ReadWrite, Read, Write };

struct BufferOptions {
  /// With none, the device's default is taken if it has the properties that are asked for, and else a mode that has.
  std::optional<Storage> storage = {};
  bool device_local = false;
  bool host_visible = false;
  /// Host-visible memory is coherent and cached unless these waive it. A waiver that saves nothing is ignored.
  bool coherent = true;
  bool cached = true;
  Usage usage = Usage::All;
  AllowedAccess access = AllowedAccess::ReadWrite;
  /// What messages call the buffer.
  std::string label = {};
};

struct ImportOptions {
  Usage usage = Usage::All;
  AllowedAccess access = AllowedAccess::ReadWrite;
  std::string label = {};
};

/// Memory as the platform's own interface names it.
struct NativeHandle {
  enum class Kind : std::uint8_t {
    HostPointer,  ///< The CPU's.
    CudaPointer,  ///< A CUdeviceptr, valid in the GPU's primary context.
    MetalBuffer,  ///< An `id<MTLBuffer>`, or metal-cpp's `MTL::Buffer*`. An import retains it; an export does not.
  };

  Kind kind = Kind::HostPointer;
  std::uintptr_t value = 0;
  /// Bytes from what `value` names to the range. An exported pointer already includes them.
  std::uint64_t offset = 0;
};

}  // namespace anymetal
