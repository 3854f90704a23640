#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>
#include <variant>
#include <vector>

#include "anymetal/buffer.h"
#include "anymetal/value.h"

namespace anymetal {

enum class Access : std::uint8_t { Read, ReadWrite };

/// Arguments passed by value must be smaller than this, as on Metal.
inline constexpr std::size_t inline_argument_limit = 4096;

/// What one buffer parameter of a kernel gets. Values and bytes are copied at the dispatch, and only read-only
/// parameters take them.
class Argument {
 public:
  struct Bound {
    Buffer buffer;
    std::optional<Access> access = {};
  };
  using Bytes = std::vector<std::byte>;
  using Data = std::variant<std::monostate, Bound, Value, Bytes>;

  /// Leaves the slot unbound. The kernel must not use it.
  Argument(std::nullptr_t = nullptr) {}

  /// `access` overrides the parameter's declaration when commands are ordered: `Read` is a promise that the kernel
  /// does not write through a `device` pointer.
  Argument(Buffer buffer, std::optional<Access> access = std::nullopt) : data_(Bound{std::move(buffer), access}) {}

  /// Takes the parameter's declared type, with a range check. A pointer parameter takes a list of elements too.
  Argument(Value value) : data_(std::move(value)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Argument(T number) : data_(Value(number)) {}

  /// Bytes that already have the parameter's layout. They must cover its type.
  static Argument bytes(std::span<const std::byte> bytes) { return Argument(Bytes(bytes.begin(), bytes.end())); }
  /// Padding becomes zeros where the compiler can find it, so that no stale bytes of the stack reach the device.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  static Argument bytes_of(const T& object) {
    alignas(T) std::byte copy[sizeof(T)];
    std::memcpy(copy, &object, sizeof(T));
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(reinterpret_cast<std::remove_cv_t<T>*>(copy));
#endif
    return bytes(copy);
  }

  const Data& data() const { return data_; }

 private:
  explicit Argument(Bytes bytes) : data_(std::move(bytes)) {}

  Data data_;
};

}  // namespace anymetal
