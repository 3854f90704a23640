#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "anymetal/reflection.h"
#include "msl/budget.h"
#include "msl/token.h"

namespace anymetal::msl {

/// The tokens numbered [begin, end).
struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  bool empty() const { return begin >= end; }
};

/// A preprocessed source whose brackets are paired, the angle brackets of templates included.
///
/// An index past the end reads as an empty token, so that code can look ahead, and behind, without checks. Any
/// read may throw CompileError, because it spends from the Budget.
class Tokens {
 public:
  using Choices = std::initializer_list<std::string_view>;

  /// Throws CompileError if the brackets do not pair up.
  Tokens(std::vector<Token> tokens, std::vector<SourceFile> files);

  std::size_t size() const { return tokens_.size(); }
  const Token& operator[](std::size_t i) const {
    const Token& token = i < tokens_.size() ? tokens_[i] : nothing_;
    spend(i, 1 + token.text.size() / 16);
    return token;
  }
  const std::vector<SourceFile>& files() const { return files_; }

  bool is(std::size_t i, std::string_view text) const { return (*this)[i].text == text; }
  bool is(std::size_t i, Choices choices) const;
  bool is_word(std::size_t i) const { return (*this)[i].kind == Token::Kind::Word; }
  bool is_assignment(std::size_t i) const;
  bool is_attribute(std::size_t i) const { return is(i, "[") && is(i + 1, "["); }

  bool opens(std::size_t i) const { return partner(i) > i; }
  bool closes(std::size_t i) const { return partner(i) < i; }
  /// The other bracket of a pair; `i` itself for any other token.
  std::size_t partner(std::size_t i) const { return i < partners_.size() ? partners_[i] : i; }
  /// The token after `i`, or after the brackets that it opens.
  std::size_t next(std::size_t i) const { return (opens(i) ? partner(i) : i) + 1; }
  Range inside(std::size_t open) const { return {open + 1, partner(open)}; }

  /// The first match outside brackets, or `range.end`.
  std::size_t find(Range range, Choices choices) const;
  /// Whether there is a match at any depth.
  bool contains(Range range, Choices choices) const;
  /// The parts between the commas outside brackets.
  std::vector<Range> split(Range range) const;

  /// The source text, with spaces only where a person would put them.
  std::string spell(Range range) const;
  SourceLocation location(std::size_t i) const;

  /// For other work than reading, on behalf of token `i`.
  void spend(std::size_t i, std::size_t steps) const {
    if (!Budget::spend(steps)) refuse(i, Budget::excess());
  }

  /// Throws a CompileError about the line of token `i`.
  [[noreturn]] void refuse(std::size_t i, std::string_view message) const;

 private:
  std::vector<Token> tokens_;
  std::vector<std::size_t> partners_;
  std::vector<SourceFile> files_;
  Token nothing_;
};

}  // namespace anymetal::msl
