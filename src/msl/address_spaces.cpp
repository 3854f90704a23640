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

/// Refuses an address space in the arguments of a type trait.
void refuse_comparison(const Tokens& tokens, const Declaration& declaration, std::size_t token) {
  bool compared = false;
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

/// Whether the token follows the parameters of a constructor, which C++ does not let be `const`.
bool qualifies_constructor(const Declaration& record, std::size_t token) {
  return std::ranges::any_of(record.members, [&](const Declaration& member) {
    if (member.kind != Kind::Function) return qualifies_constructor(member, token);
    return member.name == record.name && token == member.parameters->end + 1;
  });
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

/// A function with a body, beside others of its name.
struct Overload {
  const Declaration* declaration = nullptr;
  std::vector<Slot> slots;
  std::string text;  ///< Without address spaces.
};

/// The slots of `a` in a call that may also reach `b`, which needs defaults for any more. The last is of the
/// qualifiers.
std::vector<Slot> slots_against(const Overload& a, const Overload& b) {
  std::vector<Slot> slots = a.slots;
  while (slots.size() > b.slots.size() && (slots.end() - 2)->has_default) slots.erase(slots.end() - 2);
  return slots;
}

bool have_same_spaces(const Overload& a, const Overload& b) {
  return std::ranges::equal(slots_against(a, b), slots_against(b, a), [](const Slot& x, const Slot& y) {
    return x.space.empty() || y.space.empty() ? x.type != y.type || x.space == y.space : x.space == y.space;
  });
}

/// Whether one call may fit both once address spaces are gone, though it did not before.
bool may_be_confused(const Overload& a, const Overload& b) {
  const auto may_match = [](const Slot& x, const Slot& y) { return x.type == y.type || x.is_generic || y.is_generic; };
  return std::ranges::equal(slots_against(a, b), slots_against(b, a), may_match) && !have_same_spaces(a, b);
}

/// Finds the overloads that repeat an earlier one once address spaces are gone. Refuses two that differ and that C++
/// might confuse, unless each is repeated in the other's spaces, so that MSL has to choose between them too.
void find_repeats(const Tokens& tokens, const std::vector<Overload>& overloads, std::vector<Range>& redundant) {
  const auto is_repeated_beside = [&](const Overload& a, const Overload& b) {
    // An object in constant memory stays out of reach of a member function that is not const.
    if (b.slots.back().space == "constant" && !a.slots.back().is_const) return true;
    return std::ranges::any_of(overloads,
                               [&](const Overload& c) { return c.text == a.text && have_same_spaces(c, b); });
  };
  for (auto later = overloads.begin(); later != overloads.end(); ++later) {
    for (auto earlier = overloads.begin(); earlier != later; ++earlier) {
      if (!may_be_confused(*earlier, *later)) continue;
      if (earlier->text == later->text) {
        if (!std::ranges::equal(earlier->slots, later->slots, {}, &Slot::is_const, &Slot::is_const)) continue;
        redundant.push_back(later->declaration->tokens);
      } else if (!is_repeated_beside(*earlier, *later) || !is_repeated_beside(*later, *earlier)) {
        const SourceLocation other = tokens.location(earlier->declaration->name_token);
        tokens.refuse(later->declaration->name_token,
                      fmt::format("overloads of '{}' that differ in address space must otherwise be the same; the "
                                  "other is at {}:{}",
                                  later->declaration->name, other.file, other.line));
      }
    }
  }
}

void find_redundant(const Tokens& tokens, const Names& aliases, const std::vector<const Declaration*>& declarations,
                    std::string_view record, std::vector<Range>& redundant) {
  std::map<std::pair<std::vector<std::string>, std::string>, std::vector<Overload>> by_name;
  for (const Declaration* declaration : declarations) {
    std::vector<const Declaration*> members;
    members.reserve(declaration->members.size());
    for (const Declaration& member : declaration->members) members.push_back(&member);
    find_redundant(tokens, aliases, members, declaration->name, redundant);
    if (declaration->kind != Kind::Function || !declaration->body || declaration->is_kernel) continue;

    std::size_t name = declaration->name_token;
    while (tokens.is(name - 1, "::")) name = tokens.partner(name - 2) - (tokens.closes(name - 2) ? 1 : 0);
    std::vector<Slot> slots = slots_of(tokens, aliases, *declaration);
    if (declaration->name == record) slots.back().is_const = false;
    by_name[{declaration->scope, tokens.spell({name, declaration->parameters->begin})}].push_back(
        {declaration, std::move(slots), without_address_spaces(tokens, declaration->tokens)});
  }
  for (const auto& [name, overloads] : by_name) find_repeats(tokens, overloads, redundant);
}

/// A struct that is specialised alike for every address space needs only one such specialisation, which then cannot be
/// told from the others. One that is not would give a wrong answer.
void find_redundant_specializations(const Tokens& tokens, const std::vector<const Declaration*>& declarations,
                                    std::vector<Range>& redundant) {
  std::map<std::string, std::map<std::string, const Declaration*>> by_text;
  for (const Declaration* declaration : declarations) {
    if (declaration->kind != Kind::Record || !declaration->template_arguments) continue;
    std::string spaces;
    for (std::size_t i = declaration->template_arguments->begin; i < declaration->template_arguments->end; ++i) {
      if (is_address_space(tokens[i].text)) spaces += tokens[i].text;
    }
    if (!spaces.empty()) by_text[without_address_spaces(tokens, declaration->tokens)][spaces] = declaration;
  }
  for (const auto& [text, by_space] : by_text) {
    if (std::ranges::count_if(by_space, [](const auto& each) { return is_address_space(each.first); }) != 4) {
      tokens.refuse(by_space.begin()->second->name_token,
                    "telling types apart by their address space is not supported");
    }
    for (const auto& [space, declaration] : by_space) {
      if (space != "thread") redundant.push_back(declaration->tokens);
    }
  }
}

}  // namespace

void lower_address_space(const Tokens& tokens, const Declaration& declaration, std::size_t token, Rewriter& rewriter) {
  refuse_comparison(tokens, declaration, token);
  const Range specifiers = specifiers_around(tokens, token);
  if (tokens.is(token, "threadgroup")) return lower_threadgroup(tokens, token, specifiers, rewriter);
  const bool needs_const = tokens.is(token, "constant") && tokens.find(specifiers, {"const"}) == specifiers.end &&
                           !qualifies_constructor(declaration, token);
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
  find_redundant(tokens, aliases, declarations, "", redundant);
  find_redundant_specializations(tokens, declarations, redundant);
  return redundant;
}

}  // namespace anymetal::msl
