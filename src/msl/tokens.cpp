#include "msl/tokens.h"

#include <algorithm>
#include <set>

#include "msl/diagnostics.h"
#include "msl/vocabulary.h"
#include "support/fail.h"

namespace anymetal::msl {
namespace {

/// The name that the `template <` at `start` declares. It counts brackets, since none are paired yet.
std::string declared_template(const std::vector<Token>& tokens, std::size_t start) {
  int angles = 0;
  int brackets = 0;
  std::string name;
  // Once the budget is spent, the first token that is read says so.
  for (std::size_t i = start + 1; i < tokens.size() && Budget::spend(8 + tokens[i].text.size() / 16); ++i) {
    const std::string& text = tokens[i].text;
    const bool outside = angles == 0 && brackets == 0;
    if (text == "operator" && outside) return "";
    if (text == ";" || (outside && (text == "{" || text == "=" || text == ":"))) break;
    if (outside && (text == "," || text == ">")) break;  // The end of a template template parameter.
    if (outside && text == "(" && !takes_parenthesised_operand(tokens[i - 1].text)) break;
    if (text == "(" || text == "[") ++brackets;
    if (text == ")" || text == "]") --brackets;
    if (brackets == 0 && text == "<" && tokens[i - 1].kind == Token::Kind::Word) ++angles;
    if (brackets == 0 && (text == ">" || text == ">>")) angles -= static_cast<int>(text.size());
    if (outside && tokens[i].kind == Token::Kind::Word && text != "final") name = text;
  }
  return name;
}

std::set<std::string> declared_templates(const std::vector<Token>& tokens) {
  std::set<std::string> names;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i].text == "template" && tokens[i + 1].text == "<") names.insert(declared_template(tokens, i));
  }
  return names;
}

/// Tracks which templates a variable of the same name hides, after which `<` compares.
class HiddenTemplates {
 public:
  explicit HiddenTemplates(const std::set<std::string>& templates) : templates_(templates) {}

  void see(const Tokens& tokens, std::size_t i) {
    braces_ += static_cast<int>(tokens.is(i, "{")) - static_cast<int>(tokens.is(i, "}"));
    parentheses_ += static_cast<int>(tokens.is(i, "(")) - static_cast<int>(tokens.is(i, ")"));
    if (tokens.is(i, "}") || (tokens.is(i, ";") && parentheses_ == 0)) {
      tokens.spend(i, variables_.size());
      std::erase_if(variables_, [&](const Variable& variable) { return variable.braces > braces_; });
    }
    const std::string& name = tokens[i - 1].text;
    if (tokens.is(i, "<")) tokens.spend(i, variables_.size() * (1 + name.size() / 16));
    if (!tokens.is(i, {"=", ";", ",", ")", "[", "{"}) || !templates_.contains(name)) return;
    const bool follows_type = (tokens.is_word(i - 2) && !introduces_expression(tokens[i - 2].text) &&
                               !tokens.is(i - 2, {"struct", "class", "union", "using", "typename"})) ||
                              tokens.is(i - 2, "&") || (tokens.is(i - 2, ">") && tokens.closes(i - 2));
    // What is declared in parentheses belongs to the braces that follow.
    const int braces =
        braces_ + static_cast<int>(parentheses_ > 0 || tokens.is(i, ")")) - static_cast<int>(tokens.is(i, "{"));
    if (follows_type && !declares_template(tokens, i - 1)) variables_.push_back({name, braces});
  }

  bool hides(const std::string& name) const { return std::ranges::count(variables_, name, &Variable::name) > 0; }

 private:
  struct Variable {
    std::string name;
    int braces;
  };

  /// Whether the name is that of a variable template.
  bool declares_template(const Tokens& tokens, std::size_t name) const {
    if (parentheses_ > 0 || tokens.is(name + 1, ")")) return false;
    std::size_t first = name;
    while (first > 0 && !tokens.is(first - 1, {";", "{", "}"})) first = tokens.partner(first - 1);
    return tokens.contains({first, name}, {"template"});
  }

  const std::set<std::string>& templates_;
  std::vector<Variable> variables_;
  int braces_ = 0;
  int parentheses_ = 0;
};

}  // namespace

Tokens::Tokens(std::vector<Token> tokens, std::vector<SourceFile> files) : files_(std::move(files)) {
  const std::set<std::string> templates = declared_templates(tokens);
  std::vector<std::size_t> open;
  const auto innermost_is_angle = [&](std::size_t depth) {
    return open.size() >= depth && is(open[open.size() - depth], "<");
  };
  const auto append = [&](Token token) {
    partners_.push_back(tokens_.size());
    tokens_.push_back(std::move(token));
  };
  const auto close = [&] {
    std::swap(partners_[open.back()], partners_.back());
    open.pop_back();
  };

  // No literal follows a template's arguments, and those of a member are followed by a call.
  const auto ends_arguments = [&](const Token& next) {
    return next.kind != Token::Kind::Number && (next.text == "(" || !is(open.back() - 2, {".", "->"}) ||
                                                (is(open.back() - 2, "->") && is(open.back() - 3, ")")));
  };
  HiddenTemplates hidden(templates);

  for (std::size_t position = 0; position < tokens.size(); ++position) {
    Token& token = tokens[position];
    if (token.text == ">>" && innermost_is_angle(1) && innermost_is_angle(2)) {
      token.text = ">";
      append(token);
      close();
    }
    append(std::move(token));
    const std::size_t i = size() - 1;
    hidden.see(*this, i);
    if (is(i, {"(", "[", "{"})) {
      constexpr std::size_t max_nesting = 256;  // Clang's limit.
      if (open.size() >= max_nesting) refuse(i, "brackets are nested too deeply");
      open.push_back(i);
    } else if (is(i, "<") && is_word(i - 1)) {
      const std::string& name = tokens_[i - 1].text;
      const bool is_visible = templates.contains(name) && (!hidden.hides(name) || is(i - 2, {".", "->", "::"}));
      if (is_visible || is_built_in_template(name) || is(i - 2, "template")) open.push_back(i);
    } else if (is(i, ">") && innermost_is_angle(1)) {
      ends_arguments(position + 1 < tokens.size() ? tokens[position + 1] : nothing_) ? close() : open.pop_back();
    } else if (is(i, {")", "]", "}", ";"})) {
      while (innermost_is_angle(1)) open.pop_back();  // They were comparisons after all.
      if (is(i, ";")) continue;
      if (open.empty()) refuse(i, fmt::format("'{}' closes nothing", tokens_[i].text));
      if (!is(open.back(), is(i, ")") ? "(" : is(i, "]") ? "[" : "{")) break;
      close();
    }
  }
  while (innermost_is_angle(1)) open.pop_back();
  if (!open.empty()) refuse(open.back(), fmt::format("'{}' is not closed", tokens_[open.back()].text));
}

bool Tokens::is(std::size_t i, Choices choices) const {
  spend(i, choices.size() / 2);
  return std::ranges::find(choices, (*this)[i].text) != choices.end();
}

bool Tokens::is_assignment(std::size_t i) const {
  return is(i, {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="});
}

std::size_t Tokens::find(Range range, Choices choices) const {
  for (std::size_t i = range.begin; i < range.end; i = next(i)) {
    if (is(i, choices)) return i;
  }
  return range.end;
}

bool Tokens::contains(Range range, Choices choices) const {
  for (std::size_t i = range.begin; i < range.end; ++i) {
    if (is(i, choices)) return true;
  }
  return false;
}

std::vector<Range> Tokens::split(Range range) const {
  std::vector<Range> parts;
  while (!range.empty()) {
    parts.push_back({range.begin, find(range, {","})});
    range.begin = parts.back().end + 1;
  }
  return parts;
}

std::string Tokens::spell(Range range) const {
  const auto is_symbol = [&](std::size_t i) { return (*this)[i].kind == Token::Kind::Symbol; };
  std::string text;
  for (std::size_t i = range.begin; i < range.end; ++i) {
    if (i > range.begin && (is(i - 1, ",") || (!is_symbol(i - 1) && !is_symbol(i)))) text += ' ';
    text += (*this)[i].text;
  }
  return text;
}

SourceLocation Tokens::location(std::size_t i) const {
  const Token& token = tokens_.empty() ? nothing_ : tokens_[std::min(i, size() - 1)];
  return {files_[token.file].name, token.line};
}

void Tokens::refuse(std::size_t i, std::string_view message) const {
  throw CompileError(describe_error(files_, location(i), message));
}

}  // namespace anymetal::msl
