#include "msl/declarations.h"

#include "msl/vocabulary.h"

namespace anymetal::msl {
namespace {

using Kind = Declaration::Kind;

/// The token after any attributes, `decltype(...)` and the like at `i`.
std::size_t skip_decorations(const Tokens& tokens, std::size_t i) {
  while (true) {
    if (tokens.is_attribute(i)) {
      i = tokens.next(i);
    } else if (tokens.is(i + 1, "(") && takes_parenthesised_operand(tokens[i].text)) {
      i = tokens.next(i + 1);
    } else {
      return i;
    }
  }
}

class Parser {
 public:
  explicit Parser(const Tokens& tokens) : tokens_(tokens) {}

  void parse_scope(Range range, const std::vector<std::string>& scope, std::vector<Declaration>& found) const {
    std::size_t steps_to_keep = 2 * sizeof(Declaration);
    for (const std::string& name : scope) steps_to_keep += sizeof(std::string) + name.size();
    // Functions end without one, so looking for it afresh each time would take quadratic time.
    std::size_t semicolon = tokens_.find(range, {";"});
    for (std::size_t i = range.begin; i < range.end;) {
      if (semicolon < i) semicolon = tokens_.find({i, range.end}, {";"});
      const std::size_t brace = tokens_.is(i, {"namespace", "inline", "extern"}) ? block_start({i, range.end}) : 0;
      if (brace != 0) {
        tokens_.spend(i, steps_to_keep);
        std::vector<std::string> inner = scope;
        for (std::size_t word = i; word < brace; ++word) {
          if (tokens_.is_word(word) && !tokens_.is(word, {"namespace", "inline", "extern"})) {
            inner.push_back(tokens_[word].text);
          }
        }
        if (tokens_.is(brace - 1, "namespace")) inner.emplace_back();
        parse_scope(tokens_.inside(brace), inner, found);
        i = tokens_.next(brace);
      } else if (tokens_.is(i, ";") || tokens_[i].kind == Token::Kind::Pragma) {
        ++i;
      } else if (tokens_.is(i, {"public", "private", "protected"})) {
        i += 2;
      } else {
        tokens_.spend(i, steps_to_keep);
        found.push_back(parse_declaration({i, range.end}, semicolon, scope));
        i = found.back().tokens.end;
      }
    }
  }

 private:
  /// The brace of a namespace or of `extern "C" {`, or else 0.
  std::size_t block_start(Range range) const {
    if (tokens_.is(range.begin, "extern")) return tokens_.is(range.begin + 2, "{") ? range.begin + 2 : 0;
    if (tokens_.is(range.begin, "inline") && !tokens_.is(range.begin + 1, "namespace")) return 0;
    const std::size_t brace = tokens_.find(range, {"{", ";"});
    return tokens_.is(brace, "{") ? brace : 0;
  }

  Declaration parse_declaration(Range range, std::size_t semicolon, const std::vector<std::string>& scope) const {
    Declaration result;
    result.scope = scope;
    result.tokens = {range.begin, std::min(semicolon + 1, range.end)};
    std::size_t i = range.begin;
    for (; tokens_.is(i, "template") && tokens_.is(i + 1, "<"); i = tokens_.next(i + 1)) {
      result.template_parameters = tokens_.inside(i + 1);
    }
    result.head = result.name_token = i;

    if (tokens_.is(i, "static_assert")) return result;
    if (tokens_.is(i, {"using", "namespace"})) {
      if (tokens_.is(i, "using") && tokens_.is(i + 2, "=")) {
        result.kind = Kind::Alias;
        result.declarators.push_back({.type = {i + 3, semicolon}, .name = tokens_[i + 1].text, .name_token = i + 1});
      }
      return result;
    }

    std::size_t stop = skip_decorations(tokens_, i);
    while (stop < semicolon && !tokens_.is(stop, {"(", "{", "=", "operator"})) {
      stop = skip_decorations(tokens_, tokens_.next(stop));
    }
    stop = std::min(stop, semicolon);
    const Range before = {i, stop};
    const bool is_typedef = tokens_.find(before, {"typedef"}) != stop;
    const std::size_t key = tokens_.find(before, {"struct", "class", "union", "enum"});
    result.is_kernel = tokens_.find(before, {"kernel"}) != stop || find_attribute(tokens_, before, "kernel");

    if (tokens_.is(i, "template")) {
      result.kind = Kind::Instantiation;
      set_name_before(stop, result);
      if (tokens_.is(stop, "(")) result.parameters = tokens_.inside(stop);
    } else if (key != stop && (tokens_.is(stop, "{") || (stop == semicolon && stop == key + 2))) {
      parse_record(key, stop, result);
      if (result.body) result.declarators = parse_declarators({i, semicolon}, tokens_.next(stop));
    } else if (tokens_.is(stop, "operator") ||
               (!is_typedef && tokens_.is(stop, "(") && !tokens_.is(stop + 1, {"*", "&"}))) {
      parse_function(stop, range.end, result);
    } else {
      result.declarators = parse_declarators({i, semicolon}, i);
      if (!result.names().empty()) result.kind = is_typedef ? Kind::Alias : Kind::Variable;
    }
    return result;
  }

  void set_name_before(std::size_t stop, Declaration& result) const {
    std::size_t name = stop - 1;
    while (tokens_.is(name, "]") && tokens_.closes(name)) name = tokens_.partner(name) - 1;
    if (tokens_.is(name, ">") && tokens_.closes(name)) {
      result.template_arguments = tokens_.inside(tokens_.partner(name));
      name = tokens_.partner(name) - 1;
    }
    result.name_token = name;
    result.name = tokens_[name].text;
  }

  void parse_record(std::size_t key, std::size_t stop, Declaration& result) const {
    result.kind = tokens_.is(key, "enum") ? Kind::Enumeration : Kind::Record;
    std::size_t name = skip_decorations(tokens_, tokens_.is(key + 1, {"class", "struct"}) ? key + 2 : key + 1);
    while (tokens_.is(name + 1, "::")) name += 2;
    result.name_token = name;
    if (tokens_.is_word(name)) result.name = tokens_[name].text;
    if (tokens_.is(name + 1, "<")) result.template_arguments = tokens_.inside(name + 1);
    if (!tokens_.is(stop, "{")) return;
    result.body = tokens_.inside(stop);
    if (result.kind != Kind::Record) return;
    parse_scope(*result.body, result.scope, result.members);
    const std::size_t after = tokens_.next(stop);
    if (tokens_.find({after, result.tokens.end}, {"kernel", "template", "struct", "void"}) != result.tokens.end) {
      tokens_.refuse(after - 1, "expected ';' after the struct");
    }
  }

  void parse_function(std::size_t stop, std::size_t limit, Declaration& result) const {
    result.kind = Kind::Function;
    if (tokens_.is(stop, "operator")) {
      result.name = "operator";
      result.name_token = stop;
      stop = tokens_.find({tokens_.next(stop + 1), limit}, {"("});
    } else {
      set_name_before(stop, result);
    }
    result.parameters = tokens_.inside(stop);

    bool in_initializers = false;
    for (std::size_t i = stop; i < limit && !tokens_.is(i, ";"); i = tokens_.next(i)) {
      in_initializers = in_initializers || tokens_.is(i, ":");
      if (!tokens_.is(i, "{") || (in_initializers && !tokens_.is(i - 1, {")", "}", "..."}))) continue;
      result.body = tokens_.inside(i);
      result.tokens.end = tokens_.next(i);
      return;
    }
  }

  /// The names from `first` on; what lies before that is all type.
  std::vector<Declarator> parse_declarators(Range range, std::size_t first) const {
    std::vector<Declarator> declarators;
    for (const Range part : tokens_.split({first, range.end})) {
      Declarator declarator = parse_declarator(tokens_, {declarators.empty() ? range.begin : part.begin - 1, part.end});
      if (!declarators.empty()) {
        const Range shared = declarators.front().type;
        declarator.is_irregular |= declarator.name_token != part.begin || tokens_.is(shared.end - 1, {"*", "&"});
        declarator.type = shared;
      }
      if (declarator.name_token >= first) declarators.push_back(std::move(declarator));
    }
    return declarators;
  }

  const Tokens& tokens_;
};

}  // namespace

std::vector<std::string> Declaration::names() const {
  std::vector<std::string> all;
  if (!name.empty()) all.push_back(name);
  for (const Declarator& declarator : declarators) {
    if (!declarator.name.empty()) all.push_back(declarator.name);
  }
  return all;
}

std::vector<Declaration> parse_declarations(const Tokens& tokens) {
  std::vector<Declaration> declarations;
  Parser(tokens).parse_scope({0, tokens.size()}, {}, declarations);
  return declarations;
}

Declarator parse_declarator(const Tokens& tokens, Range range) {
  Declarator result{.type = range, .name_token = range.begin};
  const auto set_name = [&](std::size_t token, std::size_t type_end) {
    result.name = tokens[token].text;
    result.name_token = token;
    result.type.end = type_end;
  };
  bool has_type = false;
  for (std::size_t i = range.begin; i < range.end; i = tokens.next(i)) {
    if (const std::size_t after = skip_decorations(tokens, i); after != i) {
      has_type = has_type || tokens.is(i, "decltype");
      i = tokens.partner(after - 1);
    } else if (tokens.is(i, "=") || (tokens.is(i, "{") && !result.name.empty() && tokens.next(i) == range.end)) {
      result.initializer = tokens.is(i, "=") ? Range{i + 1, range.end} : tokens.inside(i);
      result.type.end = std::min(result.type.end, i);
      break;
    } else if (tokens.is(i, "[")) {
      result.extents.push_back(tokens.inside(i));
    } else if (tokens.is(i, "(")) {
      result.is_array_reference = tokens.is(i + 1, "&") && tokens.is(tokens.next(i), "[");
      result.is_irregular = !result.is_array_reference;
      if (!tokens.is(tokens.next(i), {"(", "["})) break;
      if (tokens.is_word(tokens.partner(i) - 1)) set_name(tokens.partner(i) - 1, i);
      if (result.is_irregular) break;
    } else if (tokens.is(i, ":") && tokens.find({i, range.end}, {"{"}) == range.end) {
      result.is_irregular = true;
      break;
    } else if (tokens.is(i, {"{", ","})) {
      has_type = true;
    } else if (tokens.is_word(i) && !is_qualifier(tokens[i].text)) {
      if (has_type && !tokens.is(i - 1, "::") && !tokens.is(i, {"char", "short", "int", "long"})) set_name(i, i);
      has_type = true;
    }
  }
  return result;
}

std::vector<Attribute> attributes_in(const Tokens& tokens, Range range) {
  std::vector<Attribute> attributes;
  for (std::size_t i = range.begin; i < range.end; i = tokens.next(i)) {
    if (!tokens.is_attribute(i)) continue;
    for (const Range part : tokens.split(tokens.inside(i + 1))) {
      const std::size_t open = tokens.find(part, {"("});
      attributes.push_back({tokens.spell({part.begin, open}), part.begin, tokens.inside(open)});
      if (open == part.end) attributes.back().arguments = {};
    }
  }
  return attributes;
}

std::optional<Attribute> find_attribute(const Tokens& tokens, Range range, std::string_view name) {
  for (Attribute& attribute : attributes_in(tokens, range)) {
    if (attribute.name == name) return std::move(attribute);
  }
  return std::nullopt;
}

}  // namespace anymetal::msl
