#include "strict/declared_names.h"

#include <algorithm>
#include <set>

#include "msl/vocabulary.h"

namespace anymetal::strict {
namespace {

using Place = DeclaredName::Place;

class Scanner {
 public:
  explicit Scanner(const Source& source) : source_(source), tokens_(source.tokens) {}

  std::vector<DeclaredName> scan() {
    for (const Declaration& declaration : source_.declarations) scan_declaration(declaration, Place::Program);
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_.opens(i) && !parameter_lists_.contains(i)) scan_cast(i);
    }
    return std::move(found_);
  }

 private:
  bool is_indirection(std::size_t i) const { return tokens_.is(i, {"*", "&", "&&"}); }

  /// The end of the type that starts `range`, or `range.begin` if none does.
  std::size_t end_of_type(Range range) const {
    bool has_type = false;
    std::size_t i = range.begin;
    for (; i < range.end; i = tokens_.next(i)) {
      const std::string& text = tokens_[i].text;
      if (tokens_.is(i + 1, "(") && msl::takes_parenthesised_operand(text) && !tokens_.is(i, {"sizeof", "alignof"})) {
        has_type = has_type || text == "decltype";
        ++i;
      } else if (tokens_.is_attribute(i) || msl::is_qualifier(text) || text == "kernel" || text == "friend" ||
                 text == "::" || (text == "<" && tokens_.opens(i)) || (has_type && is_indirection(i))) {
        continue;
      } else if (!tokens_.is_word(i) || msl::introduces_expression(text) ||
                 tokens_.is(i, {"operator", "using", "goto", "delete", "throw"}) ||
                 (has_type && !tokens_.is(i - 1, {"::", "template"}) &&
                  !tokens_.is(i, {"char", "short", "int", "long"}))) {
        break;
      } else {
        has_type = true;
      }
    }
    return has_type ? i : range.begin;
  }

  void scan_declaration(const Declaration& declaration, Place place) {
    using Kind = Declaration::Kind;
    if (declaration.kind == Kind::Variable || declaration.kind == Kind::Function) {
      scan_statement({declaration.head, declaration.tokens.end}, place);
    }
    for (const Declaration& member : declaration.members) scan_declaration(member, Place::Member);
    if (declaration.parameters) scan_parameters(*declaration.parameters);
    if (declaration.kind != Kind::Function || !declaration.body) return;
    const bool is_kernel = std::ranges::count(source_.kernels, &declaration) > 0;
    scan_block(*declaration.body, is_kernel ? Place::Kernel : Place::Function);
  }

  void scan_parameters(Range list) {
    parameter_lists_.insert(list.begin - 1);
    for (const Range parameter : tokens_.split(list)) {
      const std::size_t name = end_of_type(parameter);
      if (name != parameter.begin) found_.push_back({Place::Parameter, {parameter.begin, name}, name, parameter.end});
    }
  }

  void scan_statement(Range range, Place place) {
    const std::size_t name = end_of_type(range);
    if (name == range.begin || !tokens_.is_word(name) || tokens_.find({range.begin, name}, {"typedef"}) != name) return;
    if (!tokens_.is(name, "operator") && !tokens_.is(name + 1, {"=", ";", ",", "(", "[", "{", ":"})) return;
    const bool is_local = place == Place::Kernel || place == Place::Function;
    if (is_local && tokens_.is(name - 1, "&&") && tokens_.is(name + 1, {"(", "["})) return;  // `ready && act();`
    found_.push_back({place, {range.begin, name}, name, tokens_.find(range, {";"})});
  }

  void scan_block(Range block, Place place) {
    for (std::size_t i = block.begin; i < block.end; i = tokens_.next(i)) {
      const bool starts =
          i == block.begin || tokens_.is(i - 1, {";", "}"}) || tokens_[i - 1].kind == msl::Token::Kind::Pragma;
      // With no semicolon ahead, these braces hold a list of values.
      if (starts && tokens_.find({i, block.end}, {";"}) != block.end) scan_statement({i, block.end}, place);
      if (tokens_.is(i, "for") && tokens_.is(i + 1, "(")) scan_statement(tokens_.inside(i + 1), place);
      if (!tokens_.is(i, "{")) continue;
      if (tokens_.is(i - 2, {"struct", "class", "union"})) {
        scan_local_struct(tokens_.inside(i));
      } else {
        scan_block(tokens_.inside(i), place);
      }
    }
  }

  void scan_local_struct(Range body) {
    for (std::size_t i = body.begin; i < body.end; i = tokens_.next(i)) {
      if (tokens_.is(i - 1, {"{", ";", "}"})) scan_statement({i, body.end}, Place::Member);
      if (tokens_.is(i, "(") && tokens_.is(tokens_.next(i), "const")) scan_parameters(tokens_.inside(i));
      if (tokens_.is(i, "{")) scan_block(tokens_.inside(i), Place::Function);
    }
  }

  /// A `*` or `&` with no right operand can only end a type.
  void scan_cast(std::size_t open) {
    if (!tokens_.is(open, "(") && !tokens_.is(open - 1, {"static_cast", "reinterpret_cast", "const_cast"})) return;
    const Range type = tokens_.inside(open);
    if (type.empty() || tokens_.is(open - 1, {"sizeof", "alignof"}) || end_of_type(type) != type.end) return;
    if (is_indirection(type.end - 1)) found_.push_back({Place::Cast, type, type.end, type.end});
  }

  const Source& source_;
  const Tokens& tokens_;
  std::vector<DeclaredName> found_;
  std::set<std::size_t> parameter_lists_;
};

}  // namespace

std::vector<DeclaredName> find_declared_names(const Source& source) {
  return Scanner(source).scan();
}

std::optional<std::size_t> own_address_space(const Tokens& tokens, const DeclaredName& declared) {
  std::optional<std::size_t> space;
  for (std::size_t i = declared.type.begin; i < declared.type.end; i = tokens.next(i)) {
    if (msl::is_address_space(tokens[i].text)) space = i;
    if (tokens.is(i, {"*", "&", "&&"})) space.reset();
  }
  return space;
}

std::string host_name(const Tokens& tokens, const Declaration& declaration) {
  std::string name;
  if (const auto attribute = msl::find_attribute(tokens, declaration.tokens, "host_name")) {
    for (std::size_t i = attribute->arguments.begin; i < attribute->arguments.end; ++i) name += tokens[i].text;
  }
  std::erase(name, '"');
  return name;
}

}  // namespace anymetal::strict
