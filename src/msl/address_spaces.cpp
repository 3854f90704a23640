#include "msl/address_spaces.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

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

/// Refuses an address space in the arguments of a type trait or of a struct's specialisation.
void refuse_comparison(const Tokens& tokens, const Declaration& declaration, std::size_t token) {
  const auto& arguments = declaration.template_arguments;
  bool compared = declaration.kind == Kind::Record && arguments && token >= arguments->begin && token < arguments->end;
  for (std::size_t i = token; i > declaration.tokens.begin && !compared && !tokens.is(i, {";", "{"}); --i) {
    compared =
        tokens.partner(i) > token && tokens.is(i - 1, {"is_same", "is_same_v", "is_convertible", "is_convertible_v"});
  }
  if (compared) tokens.refuse(token, "telling types apart by their address space is not supported");
}

void lower_threadgroup(const Tokens& tokens, std::size_t token, Range specifiers, Rewriter& rewriter) {
  const bool leads_to_memory = tokens.is(specifiers.end + (tokens.is(specifiers.end, "(") ? 1 : 0), {"*", "&", "&&"});
  const bool qualifies_method = tokens.is(specifiers.begin - 1, ")") &&
                                tokens.is(specifiers.end, {"{", ";", ":", "->"}) &&
                                is_qualifier(tokens[specifiers.end - 1].text);
  if (qualifies_method) return rewriter.replace(token, "");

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

/// A parameter's type, or the qualifiers of a member function.
struct Slot {
  std::string type;  ///< Without qualifiers.
  std::string space;
  bool is_const = false;
  bool is_generic = false;  ///< Made of a template parameter or an alias, so it may match any type.
  bool has_default = false;
};

using Names = std::set<std::string>;

Slot slot_of(const Tokens& tokens, const Names& aliases, const Declaration& function, Range range) {
  Slot slot;
  for (std::size_t i = range.begin; i < range.end; i = tokens.next(i)) {
    const std::string& word = tokens[i].text;
    if (is_address_space(word)) slot.space = word;
    slot.is_const = slot.is_const || tokens.is(i, {"const", "constant"});
    if (is_qualifier(word) || tokens.is_attribute(i)) continue;
    const std::optional<DType> scalar = scalar_type(word);
    slot.type += (scalar ? std::string(name_of(*scalar)) : tokens.spell({i, tokens.next(i)})) + " ";
    slot.is_generic |= aliases.contains(word) || tokens.is(i, {"signed", "unsigned"});
    slot.is_generic |=
        tokens.is_word(i) && tokens.contains(function.template_parameters.value_or(Range{}), {word}) && !scalar;
  }
  return slot;
}

std::vector<Slot> slots_of(const Tokens& tokens, const Names& aliases, const Declaration& function) {
  std::vector<Slot> slots;
  for (const Range parameter : tokens.split(*function.parameters)) {
    const Declarator declarator = parse_declarator(tokens, parameter);
    slots.push_back(slot_of(tokens, aliases, function, declarator.type));
    slots.back().has_default = !declarator.initializer.empty();
  }
  const Range trailing = {function.parameters->end + 1, function.body->begin - 1};
  slots.push_back(slot_of(tokens, aliases, function, {trailing.begin, tokens.find(trailing, {":", "->"})}));
  return slots;
}

std::string without_address_spaces(const Tokens& tokens, Range range) {
  std::string text;
  for (std::size_t i = range.begin; i < range.end; ++i) {
    if (!is_address_space(tokens[i].text) && !tokens.is(i, "const")) text += tokens[i].text + " ";
  }
  return text;
}

/// Whether `later` repeats `earlier` once address spaces are gone. Refuses it if C++ might confuse two that differ.
bool is_redundant(const Tokens& tokens, const Names& aliases, const Declaration& earlier, const Declaration& later) {
  std::vector<Slot> a = slots_of(tokens, aliases, earlier);
  std::vector<Slot> b = slots_of(tokens, aliases, later);
  // One call can reach both if the longer has defaults for the rest. The last slot is that of the qualifiers.
  std::vector<Slot>& longer = a.size() > b.size() ? a : b;
  while (a.size() != b.size() && (longer.end() - 2)->has_default) longer.erase(longer.end() - 2);
  const auto may_match = [](const Slot& x, const Slot& y) { return x.type == y.type || x.is_generic || y.is_generic; };
  const auto same_space = [](const Slot& x, const Slot& y) {
    return x.space.empty() || y.space.empty() ? x.type != y.type || x.space == y.space : x.space == y.space;
  };
  if (!std::ranges::equal(a, b, may_match) || std::ranges::equal(a, b, same_space)) return false;
  if (without_address_spaces(tokens, earlier.tokens) != without_address_spaces(tokens, later.tokens)) {
    const SourceLocation other = tokens.location(earlier.name_token);
    tokens.refuse(later.name_token,
                  fmt::format("overloads of '{}' that differ in address space must otherwise be the same; the other is "
                              "at {}:{}",
                              later.name, other.file, other.line));
  }
  return std::ranges::equal(a, b, {}, &Slot::is_const, &Slot::is_const);
}

void find_redundant(const Tokens& tokens, const Names& aliases, const std::vector<const Declaration*>& declarations,
                    std::vector<Range>& redundant) {
  std::map<std::pair<std::vector<std::string>, std::string>, std::vector<const Declaration*>> overloads;
  for (const Declaration* declaration : declarations) {
    std::vector<const Declaration*> members;
    members.reserve(declaration->members.size());
    for (const Declaration& member : declaration->members) members.push_back(&member);
    find_redundant(tokens, aliases, members, redundant);
    if (declaration->kind != Kind::Function || !declaration->body || declaration->is_kernel) continue;

    std::size_t name = declaration->name_token;
    while (tokens.is(name - 1, "::")) name = tokens.partner(name - 2) - (tokens.closes(name - 2) ? 1 : 0);
    auto& earlier = overloads[{declaration->scope, tokens.spell({name, declaration->parameters->begin})}];
    if (std::ranges::any_of(
            earlier, [&](const Declaration* other) { return is_redundant(tokens, aliases, *other, *declaration); })) {
      redundant.push_back(declaration->tokens);
    } else {
      earlier.push_back(declaration);
    }
  }
}

}  // namespace

void lower_address_space(const Tokens& tokens, const Declaration& declaration, std::size_t token, Rewriter& rewriter) {
  refuse_comparison(tokens, declaration, token);
  const Range specifiers = specifiers_around(tokens, token);
  if (tokens.is(token, "threadgroup")) return lower_threadgroup(tokens, token, specifiers, rewriter);
  const bool needs_const = tokens.is(token, "constant") && tokens.find(specifiers, {"const"}) == specifiers.end;
  rewriter.replace(token, needs_const ? "const" : "");
}

std::vector<Range> redundant_overloads(const Tokens& tokens, std::span<const Selected> selection) {
  std::vector<const Declaration*> declarations;
  declarations.reserve(selection.size());
  for (const Selected& selected : selection) declarations.push_back(selected.declaration);
  Names aliases;
  for (const Declaration* declaration : declarations) {
    if (declaration->kind != Kind::Alias) continue;
    for (const std::string& name : declaration->names()) aliases.insert(name);
  }
  std::vector<Range> redundant;
  find_redundant(tokens, aliases, declarations, redundant);
  return redundant;
}

}  // namespace anymetal::msl
