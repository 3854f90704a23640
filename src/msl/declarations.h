#pragma once

#include <optional>
#include <string>
#include <vector>

#include "msl/tokens.h"

namespace anymetal::msl {

/// One name with its type, as in a parameter, a field or a typedef.
struct Declarator {
  Range type;        ///< What stands before the first name of the declaration.
  std::string name;  ///< Empty for an unnamed parameter.
  std::size_t name_token = 0;
  std::vector<Range> extents;  ///< Of an array, outermost first.
  Range initializer;
  bool is_array_reference = false;  ///< `T (&name)[N]`
  bool is_irregular = false;        ///< A bit-field, a function, or a later name with pointer syntax of its own.
};

/// A declaration in a namespace or a struct, parsed only as far as reflection and rewriting need.
struct Declaration {
  enum class Kind : std::uint8_t { Function, Instantiation, Record, Enumeration, Alias, Variable, Other };

  Kind kind = Kind::Other;
  Range tokens;
  std::size_t head = 0;            ///< The first token after any `template <...>`.
  std::vector<std::string> scope;  ///< The enclosing namespaces; an unnamed one is empty.
  std::string name;                ///< Of a function, record or enumeration; "operator" for all operators.
  std::size_t name_token = 0;
  std::optional<Range> template_parameters;
  std::optional<Range> template_arguments;  ///< After the name, in a specialisation or an instantiation.
  std::optional<Range> parameters;
  std::optional<Range> body;  ///< Without its braces.
  std::vector<Declarator> declarators;
  std::vector<Declaration> members;
  bool is_kernel = false;

  /// Every name that this makes visible in its scope.
  std::vector<std::string> names() const;
};

/// The declarations of all namespaces, in order. What cannot be understood is `Other`, and left to the compiler.
std::vector<Declaration> parse_declarations(const Tokens& tokens);

Declarator parse_declarator(const Tokens& tokens, Range range);

struct Attribute {
  std::string name;
  std::size_t token = 0;
  Range arguments;
};

/// The `[[attributes]]` in `range`, outside other brackets.
std::vector<Attribute> attributes_in(const Tokens& tokens, Range range);
std::optional<Attribute> find_attribute(const Tokens& tokens, Range range, std::string_view name);

}  // namespace anymetal::msl
