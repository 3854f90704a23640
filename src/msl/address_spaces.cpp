#include "msl/address_spaces.h"

#include <fmt/core.h>

#include <algorithm>

#include "msl/vocabulary.h"

namespace anymetal::msl {
namespace {

using Kind = Declaration::Kind;

/// The words of the type around `token`, up to any `*` or `&`. A variable's name is among them.
Range specifiers_around(const Tokens& tokens, std::size_t token) {
  Range range = {token, token};
  while (tokens.is_word(range.begin - 1)) --range.begin;
  const auto continues = [&](std::size_t i) {
    if (!tokens.opens(i)) return tokens.is_word(i) || tokens.is(i, "::");
    return tokens.is(i, "<") || tokens.is_attribute(i) || takes_parenthesised_operand(tokens[i - 1].text);
  };
  while (continues(range.end)) range.end = tokens.next(range.end);
  return range;
}

/// Refuses an address space in the arguments of a type trait.
void refuse_comparison(const Tokens& tokens, const Declaration& declaration, std::size_t token) {
  bool compared = false;
  for (std::size_t i = token; i > declaration.tokens.begin && !compared && !tokens.is(i, {";", "{"}); --i) {
    compared =
        tokens.partner(i) > token && tokens.is(i - 1, {"is_same", "is_same_v", "is_convertible", "is_convertible_v"});
  }
  if (compared) tokens.refuse(token, "telling types apart by their address space is not supported");
}

bool is_indirect(const Tokens& tokens, Range specifiers) {
  return tokens.is(specifiers.end + (tokens.is(specifiers.end, "(") ? 1 : 0), {"*", "&", "&&"});
}

bool qualifies_method(const Tokens& tokens, Range specifiers) {
  return tokens.is(specifiers.begin - 1, ")") && tokens.is(specifiers.end, {"{", ";", ":", "->"}) &&
         is_qualifier(tokens[specifiers.end - 1].text);
}

void lower_threadgroup(const Tokens& tokens, std::size_t token, Range specifiers, Rewriter& rewriter) {
  const bool leads_to_memory = is_indirect(tokens, specifiers);
  if (qualifies_method(tokens, specifiers)) return rewriter.replace(token, "");

  const bool starts_statement = tokens.is(specifiers.begin - 1, {";", "{", "}", ":", "]"}) &&
                                tokens.find(specifiers, {"typedef"}) == specifiers.end;
  const Range statement = {specifiers.begin, tokens.find({token, tokens.size()}, {";", ")", "}"})};
  if (starts_statement && tokens.is(statement.end, ";") && !tokens.is(specifiers.end, "(")) {
    const std::vector<Range> parts = tokens.split({specifiers.end, statement.end});
    for (std::size_t i = 1; i < parts.size(); ++i) {
      if (tokens.is(parts[i].begin, {"*", "&"}) == leads_to_memory) continue;
      tokens.refuse(token, "declare threadgroup variables and pointers in separate statements");
    }
  }
  if (leads_to_memory) return rewriter.replace(token, "");
  if (!starts_statement || !tokens.is(specifiers.end, {"[", ";", ",", "=", "{"})) {
    tokens.refuse(token, "'threadgroup' is supported on pointers, references and variables, but not in this place");
  }
  if (tokens.find(statement, {"=", "{"}) != statement.end) {
    tokens.refuse(token, "a threadgroup variable cannot have an initialiser");
  }
  rewriter.replace(token, "");
  std::size_t first = specifiers.begin;
  if (tokens.is(first, "alignas")) first = tokens.next(first + 1);
  rewriter.wrap({first, specifiers.end}, "ANYMETAL_THREADGROUP ", "");
}

/// Whether the token follows the parameters of a constructor, which C++ does not let be `const`.
bool qualifies_constructor(const Declaration& record, std::size_t token) {
  return std::ranges::any_of(record.members, [&](const Declaration& member) {
    if (member.kind != Kind::Function) return qualifies_constructor(member, token);
    return member.name == record.name && token == member.parameters->end + 1;
  });
}

}  // namespace

bool move_threadgroup_variables(const Tokens& tokens, Range range, Rewriter& rewriter) {
  bool has_any = false;
  for (std::size_t token = range.begin; token < range.end; ++token) {
    if (!tokens.is(token, "threadgroup") || tokens.is(token - 1, {".", "->"}) || tokens.is(token + 1, "(")) continue;
    const Range specifiers = specifiers_around(tokens, token);
    if (is_indirect(tokens, specifiers) || qualifies_method(tokens, specifiers)) continue;
    const std::size_t end = tokens.find({token, range.end}, {";"});
    std::vector<std::size_t> names{token};
    for (std::size_t i = specifiers.begin; i < end; i = tokens.next(i)) {
      if (i < specifiers.end && tokens.is_word(i) && !tokens.is(i + 1, "(")) names.front() = i;
      if (tokens.is(i, ",")) names.push_back(i + 1);
    }
    std::string references;
    for (const std::size_t name : names) {
      rewriter.replace(name, "anymetal_" + tokens[name].text);
      references += fmt::format(R"( auto& {0} = ::anymetal::check::moved(anymetal_{0}, "{0}");)", tokens[name].text);
    }
    rewriter.wrap({end, end + 1}, "", references);
    has_any = true;
  }
  return has_any;
}

void hide_origins_of_casts(const Tokens& tokens, Range range, Rewriter& rewriter) {
  for (std::size_t open = range.begin; open < range.end; ++open) {
    const std::size_t close = tokens.partner(open);
    if (!tokens.opens(open) || !tokens.is(close - 1, "*")) continue;
    if (tokens.find(tokens.inside(open), {"device", "constant", "threadgroup"}) == close) continue;
    const std::size_t operand = close + 1;
    if (tokens.is(open - 1, "reinterpret_cast")) {
      rewriter.wrap({operand, tokens.next(operand)}, "(+", ")");
      continue;
    }
    const bool is_cast = tokens.is(open, "(") && (tokens.is(open - 1, "return") || !tokens.is_word(open - 1)) &&
                         !tokens.is(open - 1, {")", ">"});
    const bool may_be_member = tokens.is(operand, {"&", "("}) || tokens.is(operand + 1, {".", "->", "["});
    if (is_cast && may_be_member) rewriter.wrap({open, operand}, "", "+");
  }
}

void lower_address_space(const Tokens& tokens, const Declaration& declaration, std::size_t token, Rewriter& rewriter) {
  refuse_comparison(tokens, declaration, token);
  const Range specifiers = specifiers_around(tokens, token);
  if (tokens.is(token, "threadgroup")) return lower_threadgroup(tokens, token, specifiers, rewriter);
  const bool needs_const = tokens.is(token, "constant") && tokens.find(specifiers, {"const"}) == specifiers.end &&
                           !qualifies_constructor(declaration, token);
  rewriter.replace(token, needs_const ? "const" : "");
}

}  // namespace anymetal::msl
