#include "msl/reconvergence.h"

#include <fmt/core.h>

#include "msl/call_graph.h"
#include "msl/vocabulary.h"

namespace anymetal::msl {
namespace {

bool is_threadgroup_barrier(std::string_view name) {
  return name == "threadgroup_barrier";
}

class Marker {
 public:
  Marker(const Tokens& tokens, const CallReach& simd, const CallReach& barriers, Target target, Rewriter& rewriter)
      : tokens_(tokens), simd_(simd), barriers_(barriers), target_(target), rewriter_(rewriter) {}

  void mark_function(const Declaration& function, bool is_entry) {
    const Range after_name = {function.parameters->begin, function.tokens.end};
    if (!simd_.from(after_name)) return;
    // A constexpr function cannot hold a scope object, whose destructor is not trivial.
    const Range head = {function.head, function.name_token};
    in_constexpr_ = tokens_.find(head, {"constexpr"}) != head.end;
    if (in_constexpr_ && simd_.by_name_from(after_name)) {
      tokens_.refuse(function.name_token, "SIMD-group functions are not supported in constexpr functions");
    }
    mark_brackets({function.parameters->end + 1, function.body->begin - 1});
    if (!is_entry) return mark_body(function.body->begin - 1);

    for (std::size_t i = function.body->begin; i < function.body->end;) {
      const Range statement = {i, end_of_statement(i, function.body->end)};
      if (target_ == Target::Cuda && simd_.from(statement))
        rewriter_.wrap(statement, "::anymetal::lanes::converge(); ", "");
      mark_statement(statement);
      i = statement.end;
    }
  }

 private:
  static std::string arm(std::size_t token) { return fmt::format("::anymetal::lanes::arm<{}>()", token); }

  void add_scope(Range range) {
    if (in_constexpr_ || (target_ == Target::Cuda && barriers_.from(range))) return;
    rewriter_.wrap(range, "{ ::anymetal::lanes::Scope anymetal_scope; ", " }");
  }

  void mark_body(std::size_t brace) {
    const Range block = {brace, tokens_.next(brace)};
    if (!simd_.from(block)) return;
    add_scope(block);
    mark_statement(block);
  }

  /// The token after the `:` of a `case` or `default` label.
  std::size_t end_of_label(std::size_t i, std::size_t limit) const { return matching_colon({i, limit}) + 1; }

  /// The first `:` that no `?` in the range claims.
  std::size_t matching_colon(Range range) const {
    int unclaimed = 0;
    for (std::size_t i = range.begin; i < range.end; i = tokens_.next(i)) {
      if (tokens_.is(i, "?")) ++unclaimed;
      if (tokens_.is(i, ":") && unclaimed-- == 0) return i;
    }
    return range.end;
  }

  std::size_t skip_hints(std::size_t i) const {
    while (tokens_[i].kind == Token::Kind::Pragma || tokens_.is_attribute(i)) i = tokens_.next(i);
    return i;
  }

  /// The parenthesis after `if`, `if constexpr`, `for`, `while` or `switch`.
  std::size_t header_of(std::size_t keyword) const {
    const std::size_t open = keyword + (tokens_.is(keyword + 1, "constexpr") ? 2 : 1);
    if (!tokens_.is(open, "(")) tokens_.refuse(keyword, fmt::format("expected '(' after '{}'", tokens_[keyword].text));
    return open;
  }

  std::size_t end_of_statement(std::size_t i, std::size_t limit) const {
    i = skip_hints(i);
    if (i >= limit) return limit;
    if (tokens_.is(i, "{")) return tokens_.next(i);
    if (tokens_.is(i, {"case", "default"})) return end_of_statement(end_of_label(i, limit), limit);
    if (tokens_.is(i, {"if", "for", "while", "switch"})) {
      const std::size_t end = end_of_statement(tokens_.next(header_of(i)), limit);
      return tokens_.is(i, "if") && tokens_.is(end, "else") ? end_of_statement(end + 1, limit) : end;
    }
    if (tokens_.is(i, "do")) i = end_of_statement(i + 1, limit);
    return std::min(tokens_.find({i, limit}, {";"}) + 1, limit);
  }

  void mark_statement(Range statement) {
    const std::size_t i = skip_hints(statement.begin);
    if (i >= statement.end) return;
    // Lanes that jump to a label must be numbered as those that fall through to it, whatever follows it.
    if (tokens_.is(i, {"case", "default"})) {
      const std::size_t end = std::min(end_of_label(i, statement.end), statement.end);
      rewriter_.wrap({end - 1, end}, "", " " + arm(i) + ";");
      return mark_statement({end, statement.end});
    }
    if (tokens_.is(i, "{")) {
      for (Range rest = tokens_.inside(i); !rest.empty();) {
        const std::size_t end = end_of_statement(rest.begin, rest.end);
        if (simd_.from({rest.begin, end}) || tokens_.is(rest.begin, {"case", "default"}))
          mark_statement({rest.begin, end});
        rest.begin = end;
      }
      return;
    }
    if (!simd_.from(statement)) return;
    if (tokens_.is(i, {"if", "for", "while", "switch", "do"})) return mark_control_flow(i, statement);
    if (tokens_.is(i, {"struct", "class", "union"}) && simd_.by_name_from(statement)) {
      tokens_.refuse(i, "SIMD-group functions are not supported in structs that are local to a function");
    }
    if (tokens_.is(i, {"struct", "class", "union", "using", "typedef", "static_assert", "enum"})) return;
    mark_expression({tokens_.is(i, "return") ? i + 1 : i, statement.end});
  }

  void mark_control_flow(std::size_t keyword, Range statement) {
    if (in_constexpr_) return;
    add_scope(statement);
    const bool is_do = tokens_.is(keyword, "do");
    const std::size_t first = is_do ? keyword + 1 : tokens_.next(header_of(keyword));
    const Range body = {first, end_of_statement(first, statement.end)};
    if (body.empty()) return;
    mark_expression(tokens_.inside(header_of(is_do ? body.end : keyword)));

    // Each iteration is a scope, so lanes that `continue` wait for the others.
    if (!tokens_.is(keyword, {"if", "switch"})) add_scope(body);
    mark_statement(body);
    if (tokens_.is(keyword, "if") && body.end + 1 < statement.end) {
      const Range otherwise = {body.end + 1, statement.end};
      rewriter_.wrap(otherwise, "{ " + arm(body.end) + "; ", " " + arm(statement.end) + "; }");
      mark_statement(otherwise);
    }
  }

  void mark_expression(Range range) {
    if (range.empty() || !simd_.from(range)) return;
    std::size_t i = range.begin;
    while (i < range.end && !tokens_.is(i, {",", ";", ":", "?"}) && !tokens_.is_assignment(i)) i = skip_operand(i);
    if (i >= range.end) return mark_logical(range);
    if (tokens_.is(i, "?")) return mark_conditional(range, i);
    // What stands before `=` or `:` may be a declaration, in which `&&` makes a reference.
    if (tokens_.is(i, {",", ";"})) {
      mark_logical({range.begin, i});
    } else {
      mark_brackets({range.begin, i});
    }
    mark_expression({i + 1, range.end});
  }

  /// Steps over one token, a pair of brackets or a whole lambda.
  std::size_t skip_operand(std::size_t i) const { return tokens_.next(lambda_body(tokens_, i).value_or(i)); }

  void mark_conditional(Range range, std::size_t question) {
    const std::size_t colon = matching_colon({question + 1, range.end});
    if (colon + 1 >= range.end) return;
    const std::size_t end = tokens_.find({colon, range.end}, {",", ";"});
    const Range arms[] = {{question + 1, colon}, {colon + 1, end}};
    const bool parts_lanes = simd_.from({question, end});
    if (parts_lanes) add_expression_scope({range.begin, end});
    mark_logical({range.begin, question});
    for (const Range operand : arms) {
      if (operand.empty() || !simd_.from(operand)) continue;
      add_expression_arm(operand);
      mark_expression(operand);
    }
    mark_expression({end + 1, range.end});
  }

  void mark_logical(Range range) {
    std::vector<Range> operands = {range};
    for (std::size_t i = range.begin; i < range.end; i = skip_operand(i)) {
      if (!tokens_.is(i, {"&&", "||", "and", "or"}) || i + 1 == range.end) continue;
      operands.back().end = i;
      operands.push_back({i + 1, range.end});
    }
    if (operands.size() > 1 && simd_.from({operands[1].begin, range.end})) add_expression_scope(range);
    for (const Range operand : operands) {
      if (operand.begin != range.begin && simd_.from(operand)) add_expression_arm(operand);
      mark_brackets(operand);
    }
  }

  void mark_brackets(Range range) {
    for (std::size_t i = range.begin; i < range.end; i = skip_operand(i)) {
      if (const auto lambda = lambda_body(tokens_, i)) {
        mark_body(*lambda);
      } else if (tokens_.opens(i) && !tokens_.is(i, "<") && !tokens_.is_attribute(i) &&
                 !takes_parenthesised_operand(tokens_[i - 1].text)) {
        mark_expression(tokens_.inside(i));
      }
    }
  }

  void add_expression_scope(Range range) {
    rewriter_.wrap(range, "::anymetal::lanes::leave((::anymetal::lanes::enter(), ", "))");
  }

  void add_expression_arm(Range range) {
    // A literal calls nothing, and behind a comma 0 would no longer be a null pointer.
    if (range.end == range.begin + 1 && tokens_[range.begin].kind == Token::Kind::Number) return;
    rewriter_.wrap(range, "(" + arm(range.begin) + ", ", ")");
  }

  const Tokens& tokens_;
  const CallReach& simd_;
  const CallReach& barriers_;
  Target target_;
  Rewriter& rewriter_;
  bool in_constexpr_ = false;
};

}  // namespace

bool mark_reconvergence(const Tokens& tokens, std::span<const Selected> selection, const Declaration& entry,
                        Target target, Rewriter& rewriter) {
  const CallReach simd(tokens, selection, entry, is_simdgroup_function);
  const CallReach barriers(tokens, selection, entry, is_threadgroup_barrier);
  if (simd.anywhere()) {
    Marker marker(tokens, simd, barriers, target, rewriter);
    for (const Declaration* function : defined_functions(selection)) {
      marker.mark_function(*function, function->is_kernel && function->name == entry.name);
    }
  }
  return simd.anywhere() || barriers.anywhere();
}

}  // namespace anymetal::msl
