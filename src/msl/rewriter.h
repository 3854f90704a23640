#pragma once

#include <map>
#include <optional>
#include <string>

#include "msl/tokens.h"

namespace anymetal::msl {

enum class Target : std::uint8_t { Cpu, Cuda };

/// Edits to tokens, which keep their files and lines.
class Rewriter {
 public:
  explicit Rewriter(const Tokens& tokens) : tokens_(tokens) {}

  void replace(std::size_t token, std::string text) { edits_[token].replacement = std::move(text); }
  void erase(Range range);
  /// Erases the tokens and what was wrapped around them.
  void discard(Range range);

  /// Puts text around a range. Ranges must nest. Of two equal ones, the one wrapped first is outermost.
  void wrap(Range range, std::string_view before, std::string_view after);

  /// The edited text on lines of its own, with `#line` directives that lead back to the user's.
  std::string render(Range range) const;

  /// Makes the text that follows count as the line of `token`.
  std::string line_directive(std::size_t token) const;

 private:
  /// Texts by the length of their range, innermost first.
  using Wrappings = std::map<std::size_t, std::string>;

  struct Edit {
    Wrappings before;
    std::optional<std::string> replacement;
    Wrappings after;
  };

  const Tokens& tokens_;
  std::map<std::size_t, Edit> edits_;
};

}  // namespace anymetal::msl
