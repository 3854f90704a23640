#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "anymetal/reflection.h"
#include "msl/declarations.h"

namespace anymetal::msl {

struct Type {
  enum class Indirection : std::uint8_t { None, Pointer, Reference };

  /// For a pointer or a reference, these three describe what it leads to.
  TypeLayout layout;
  bool is_const = false;
  std::optional<AddressSpace> space;
  Indirection indirection = Indirection::None;
};

/// Where a piece of source stands, which decides what its names mean.
struct Context {
  /// A type or an integer; nothing for a name that is in scope but that reflection does not understand.
  using Meaning = std::variant<std::monostate, Type, std::int64_t>;

  std::vector<std::string> scope;
  std::map<std::string, Meaning> locals;  ///< Template parameters, and the members of enclosing structs.
  int depth = 0;                          ///< Of the lookups that led here; it ends cycles.
};

/// Works out layouts from source, without a compiler. What it cannot follow is opaque, and the compiler later checks
/// everything else that it reports.
class TypeResolver {
 public:
  TypeResolver(const Tokens& tokens, std::span<const Declaration> declarations);

  Type type_of(const Declarator& declarator, const Context& context) const;
  std::optional<std::int64_t> evaluate(Range expression, const Context& context) const;

  /// The context inside a template whose `arguments` were written in `caller`.
  Context instantiate(const Declaration& declaration, Range arguments, const Context& caller) const;

 private:
  Type resolve(Range range, const Context& context) const;
  Type resolve_name(const std::string& name, std::optional<Range> arguments, const Context& context) const;
  TypeLayout resolve_library_template(std::string_view name, Range arguments, const Context& context) const;
  Type declared_type(const Declaration& declaration, const std::string& name, const Context& context) const;
  TypeLayout record_layout(const Declaration& record, Context context) const;
  bool apply_alignas(Range range, const Context& context, std::size_t& alignment) const;
  Context::Meaning declared_value(const Declaration& declaration, const std::string& name, Context context) const;

  /// Null if there is no such declaration, or if specialisations make it uncertain which applies.
  const Declaration* look_up(const std::string& name, const Context& context) const;

  /// Templates can double a layout at each level, so copies are paid for.
  void pay_for_copy(const TypeLayout& layout, int depth = 0) const;
  void pay_for_copy(const Context& context) const;
  TypeLayout with_extents(TypeLayout layout, const Declarator& declarator, const Context& context) const;

  const Tokens& tokens_;
  std::multimap<std::string, const Declaration*> by_qualified_name_;
  std::multimap<std::string, std::pair<std::string_view, const Declaration*>> by_last_part_;  ///< Of qualified ones.
  mutable std::size_t place_ = 0;  ///< The token that a refusal names.
};

}  // namespace anymetal::msl
