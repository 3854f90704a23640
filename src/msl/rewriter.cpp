#include "msl/rewriter.h"

#include <fmt/core.h>

#include "msl/diagnostics.h"

namespace anymetal::msl {

void Rewriter::erase(Range range) {
  for (std::size_t i = range.begin; i < range.end; ++i) replace(i, "");
}

void Rewriter::discard(Range range) {
  tokens_.spend(range.begin, 16 * (range.end - range.begin));
  for (std::size_t i = range.begin; i < range.end; ++i) edits_[i] = {.replacement = ""};
}

void Rewriter::wrap(Range range, std::string_view before, std::string_view after) {
  tokens_.spend(range.begin, 32 + before.size() + after.size());
  const std::size_t length = range.end - range.begin;
  edits_[range.begin].before[length] += before;
  edits_[range.end - 1].after[length].insert(0, after);
}

std::string Rewriter::line_directive(std::size_t token) const {
  return fmt::format("\n#line {} \"{}\"\n", std::max(tokens_[token].line, 1U),
                     line_directive_name(tokens_[token].file));
}

std::string Rewriter::render(Range range) const {
  std::string text;
  for (std::size_t i = range.begin; i < range.end; ++i) {
    const Token& token = tokens_[i];
    const Token& previous = tokens_[i - 1];
    if (i == range.begin || token.file != previous.file || token.line - previous.line > 1) {
      text += line_directive(i);
    } else {
      text += token.line == previous.line ? ' ' : '\n';
    }
    const std::string_view original = token.kind == Token::Kind::Pragma ? std::string_view() : token.text;
    const auto found = edits_.find(i);
    if (found == edits_.end()) {
      text += original;
      continue;
    }
    const Edit& edit = found->second;
    for (auto outer = edit.before.rbegin(); outer != edit.before.rend(); ++outer) text += outer->second;
    text += edit.replacement ? *edit.replacement : original;
    for (const auto& [length, after] : edit.after) text += after;
  }
  return text;
}

}  // namespace anymetal::msl
