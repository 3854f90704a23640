#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace anymetal {

/// What the planner may do with a scope's allocations. The attribute "allocation" names it, and is "normal" if absent.
enum class AllocationProperty : std::uint8_t {
  Normal,    ///< "normal": dead storage is reused, block by block.
  Single,    ///< "single": all is packed into one block.
  Separate,  ///< "separate": each allocation stays as it was declared.
};

/// A named kind of memory. Each name has one scope, which lasts as long as the process. Any thread may use it, and so
/// may static initialisers. `global` and `shared` are normal, `shared.dyn` is single, `warp` and `local` are separate.
///
/// Faults throw ArgumentError. A name may not be empty or hold a NUL.
class MemoryScope {
 public:
  using Attribute = std::variant<bool, std::int64_t, double, std::string>;
  using Attributes = std::map<std::string, Attribute, std::less<>>;

  static MemoryScope global();

  /// Refuses a name that is defined.
  static MemoryScope define(std::string_view name, Attributes attributes = {});
  /// Returns the scope unchanged if the name is defined.
  static MemoryScope define_if_absent(std::string_view name, Attributes attributes = {});
  /// Refuses a name that is not defined.
  static MemoryScope get(std::string_view name);
  static bool is_defined(std::string_view name);
  /// In the order of their names.
  static std::vector<MemoryScope> all();

  const std::string& name() const;
  Attributes attributes() const;
  /// Refuses an attribute of another type.
  template <class T>
  std::optional<T> attribute(std::string_view key) const {
    const std::optional<Attribute> value = attribute_like(key, T{});
    return value ? std::optional(std::get<T>(*value)) : std::nullopt;
  }
  /// Plans may rely on an attribute, so one that is set cannot get another value, and "allocation" cannot be set.
  void set_attribute(std::string_view key, const Attribute& value) const;

  /// Refuses an "allocation" attribute of the wrong type or value.
  AllocationProperty allocation() const;

  bool operator==(const MemoryScope&) const = default;

 private:
  struct State;
  struct Registry;

  explicit MemoryScope(State& state) : state_(&state) {}
  std::optional<Attribute> attribute_like(std::string_view key, const Attribute& example) const;

  State* state_;
};

/// Defines those scopes of the CPU, CUDA and Metal backends that are absent. It needs no device. Listing or opening
/// devices does it too.
void define_backend_scopes();

}  // namespace anymetal
