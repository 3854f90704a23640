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
  for (std::size_t i = start + 1; i < tokens.size(); ++i) {
    const std::string& text = tokens[i].text;
    const bool outside = angles == 0 && brackets == 0;
    if (text == "operator" && outside) return "";
    if (text == ";" || (outside && (text == "{" || text == "=" || text == ":"))) break;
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

  for (Token& token : tokens) {
    if (token.text == ">>" && innermost_is_angle(1) && innermost_is_angle(2)) {
      token.text = ">";
      append(token);
      close();
    }
    append(std::move(token));
    const std::size_t i = size() - 1;
    if (is(i, {"(", "[", "{"})) {
      constexpr std::size_t max_nesting = 256;  // Clang's limit. It bounds the recursion of everything that follows.
      if (open.size() >= max_nesting) refuse(i, "brackets are nested too deeply");
      open.push_back(i);
    } else if (is(i, "<") && is_word(i - 1)) {
      const std::string& name = tokens_[i - 1].text;
      if (templates.contains(name) || is_built_in_template(name) || is(i - 2, "template")) open.push_back(i);
    } else if (is(i, ">") && innermost_is_angle(1)) {
      close();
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
  const Token& token = (*this)[std::min(i, size() - 1)];
  return {files_[token.file].name, token.line};
}

void Tokens::refuse(std::size_t i, std::string_view message) const {
  throw CompileError(describe_error(files_, location(i), message));
}

}  // namespace anymetal::msl
