#include "msl/parameter_use.h"

#include <algorithm>

namespace anymetal::msl {
namespace {

bool names_variable(const Tokens& tokens, std::size_t i, std::string_view name) {
  return tokens.is(i, name) && !tokens.is(i - 1, {".", "->", "::"});
}

bool dereferences(const Tokens& tokens, std::size_t i) {
  if (tokens.is(i - 1, "*")) return !tokens.is(i - 2, "&");
  return tokens.is(i + 1, {"[", "->"}) && !tokens.is(i - 1, "&");
}

/// Whether the statement evaluates all of its operands, and binds no reference.
bool is_unconditional(const Tokens& tokens, Range statement) {
  const std::size_t assignment = tokens.find(statement, {"="});
  return !tokens.contains(statement, {"if", "else", "for", "while", "do", "switch", "{", "?", "&&", "||", "and", "or",
                                      "sizeof", "alignof", "decltype", "void"}) &&
         !tokens.is(assignment - 2, "&");
}

/// A reference that is only handed on may never be read.
bool is_whole_argument(const Tokens& tokens, std::size_t i) {
  return tokens.is(i - 1, "&") || (tokens.is(i - 1, {"(", ","}) && tokens.is(i + 1, {")", ","}));
}

}  // namespace

bool is_always_accessed(const Tokens& tokens, Range body, std::string_view name, bool is_reference) {
  for (std::size_t begin = body.begin; begin < body.end;) {
    const Range statement = {begin, std::min(tokens.next(tokens.find({begin, body.end}, {";", "{"})), body.end)};
    begin = statement.end;
    // A return that is no bounds check may switch off the rest of the kernel.
    if (tokens.contains(statement, {"return"}) && !tokens.contains(statement, {"<", "<=", ">", ">="})) return false;
    if (!is_unconditional(tokens, statement)) continue;
    for (std::size_t i = statement.begin; i < statement.end; ++i) {
      if (!names_variable(tokens, i, name)) continue;
      if (is_reference ? !is_whole_argument(tokens, i) : dereferences(tokens, i)) return true;
    }
  }
  return false;
}

bool may_be_indexed(const Tokens& tokens, Range body, std::string_view name) {
  for (std::size_t i = body.begin; i < body.end; ++i) {
    if (!names_variable(tokens, i, name)) continue;
    const bool has_other_index =
        tokens.is(i + 1, "[") && !(tokens.is(i + 2, {"0", "0u", "0U"}) && tokens.is(i + 3, "]"));
    if (!dereferences(tokens, i) || has_other_index || tokens.is(i + 1, {"++", "--"})) return true;
  }
  return false;
}

}  // namespace anymetal::msl
