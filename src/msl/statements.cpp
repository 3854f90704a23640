#include "msl/statements.h"

#include <fmt/core.h>

#include <algorithm>

namespace anymetal::msl {

std::size_t Statements::skip_hints(std::size_t i) const {
  while (tokens_[i].kind == Token::Kind::Pragma || tokens_.is_attribute(i)) i = tokens_.next(i);
  return i;
}

std::size_t Statements::matching_colon(Range range) const {
  int unclaimed = 0;
  for (std::size_t i = range.begin; i < range.end; i = tokens_.next(i)) {
    if (tokens_.is(i, "?")) ++unclaimed;
    if (tokens_.is(i, ":") && unclaimed-- == 0) return i;
  }
  return range.end;
}

std::size_t Statements::end_of_label(Range statement) const {
  return std::min(matching_colon(statement) + 1, statement.end);
}

/// The parenthesis after `if`, `if constexpr`, `for`, `while` or `switch`.
std::size_t Statements::header_of(std::size_t keyword) const {
  const std::size_t open = keyword + (tokens_.is(keyword + 1, "constexpr") ? 2 : 1);
  if (!tokens_.is(open, "(")) tokens_.refuse(keyword, fmt::format("expected '(' after '{}'", tokens_[keyword].text));
  return open;
}

std::size_t Statements::end_of_statement(std::size_t i, std::size_t limit) const {
  tokens_.spend(i, 16);
  i = skip_hints(i);
  if (i >= limit) return limit;
  if (tokens_.is(i, "{")) return tokens_.next(i);
  if (is_label(i)) return end_of_statement(end_of_label({i, limit}), limit);
  if (tokens_.is(i, {"if", "for", "while", "switch"})) {
    const std::size_t end = end_of_statement(tokens_.next(header_of(i)), limit);
    return tokens_.is(i, "if") && tokens_.is(end, "else") ? end_of_statement(end + 1, limit) : end;
  }
  if (tokens_.is(i, "do")) i = end_of_statement(i + 1, limit);
  return std::min(tokens_.find({i, limit}, {";"}) + 1, limit);
}

std::vector<Range> Statements::split(Range block) const {
  std::vector<Range> statements;
  while (!block.empty()) {
    statements.push_back(first_of(block));
    block.begin = statements.back().end;
  }
  return statements;
}

ControlFlow Statements::parts_of(Range statement) const {
  const std::size_t keyword = skip_hints(statement.begin);
  const bool is_do = tokens_.is(keyword, "do");
  const std::size_t first = is_do ? keyword + 1 : tokens_.next(header_of(keyword));
  ControlFlow flow{.keyword = keyword,
                   .body = {first, end_of_statement(first, statement.end)},
                   .is_loop = !tokens_.is(keyword, {"if", "switch"})};
  if (!flow.body.empty()) flow.header = tokens_.inside(header_of(is_do ? flow.body.end : keyword));
  if (tokens_.is(keyword, "if")) flow.otherwise = {flow.body.end + 1, statement.end};
  return flow;
}

Range Statements::condition_of(const ControlFlow& flow) const {
  if (tokens_.is(flow.keyword + 1, "constexpr")) return {};
  Range condition = flow.header;
  const std::size_t semicolon = tokens_.find(condition, {";"});
  if (semicolon == condition.end && tokens_.is(flow.keyword, "for")) return {};
  if (semicolon != condition.end) condition = {semicolon + 1, tokens_.find({semicolon + 1, condition.end}, {";"})};

  // Of a declaration, such as `int x = f()`, it is the initialiser.
  const std::size_t equals = tokens_.find(condition, {"="});
  const bool declares = equals != condition.end && equals >= condition.begin + 2 && tokens_.is_word(condition.begin) &&
                        tokens_.is_word(equals - 1) && !tokens_.is(equals - 2, {".", "->", "::", ","});
  return declares ? Range{equals + 1, condition.end} : condition;
}

std::vector<Range> Statements::jumps_out_of(Range statement) const {
  const std::size_t i = skip_hints(statement.begin);
  if (i >= statement.end) return {};
  if (is_jump(i)) return {{i, statement.end}};
  if (is_label(i)) return jumps_out_of({end_of_label({i, statement.end}), statement.end});

  const ControlFlow flow = is_control_flow(i) ? parts_of(statement) : ControlFlow{};
  std::vector<Range> jumps;
  for (const Range part : tokens_.is(i, "{") ? split(tokens_.inside(i)) : std::vector{flow.body, flow.otherwise}) {
    for (const Range jump : jumps_out_of(part)) {
      const bool stays_inside = tokens_.is(jump.begin, "break") ? flow.is_loop || tokens_.is(i, "switch")
                                                                : flow.is_loop && tokens_.is(jump.begin, "continue");
      if (!stays_inside) jumps.push_back(jump);
    }
  }
  return jumps;
}

}  // namespace anymetal::msl
