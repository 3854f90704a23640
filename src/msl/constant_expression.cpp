#include "msl/constant_expression.h"

#include <charconv>
#include <limits>

#include "msl/vocabulary.h"

namespace anymetal::msl {
namespace {

using Value = std::optional<std::int64_t>;

Value parse_integer(std::string_view text) {
  while (text.find_last_of("uUlL") == text.size() - 1) text.remove_suffix(1);
  int base = text.starts_with('0') ? 8 : 10;
  if (text.size() > 2 && text[0] == '0' && std::string_view("xXbB").find(text[1]) != std::string_view::npos) {
    base = text[1] == 'x' || text[1] == 'X' ? 16 : 2;
    text.remove_prefix(2);
  }
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && end == text.data() + text.size() ? Value(value) : std::nullopt;
}

/// 0 for what is no binary operator.
int precedence(const Tokens& tokens, std::size_t i) {
  if (tokens.is(i, {"*", "/", "%"})) return 10;
  if (tokens.is(i, {"+", "-"})) return 9;
  if (tokens.is(i, {"<<", ">>"})) return 8;
  if (tokens.is(i, {"<", ">", "<=", ">="})) return 7;
  if (tokens.is(i, {"==", "!="})) return 6;
  int level = 0;
  for (const std::string_view symbol : {"||", "&&", "|", "^", "&"}) {
    ++level;
    if (tokens.is(i, symbol)) return level;
  }
  return 0;
}

Value apply(std::string_view op, std::int64_t a, std::int64_t b) {
  // Small operands cannot overflow, and sizes and indices are small.
  constexpr std::int64_t limit = std::numeric_limits<std::int32_t>::max();
  if (a > limit || a < -limit || b > limit || b < -limit) return std::nullopt;
  if (op == "/" || op == "%") return b == 0 ? std::nullopt : Value(op == "/" ? a / b : a % b);
  if (op == "<<" || op == ">>") return b < 0 || b > 31 ? std::nullopt : Value(op == "<<" ? a << b : a >> b);
  const std::pair<std::string_view, std::int64_t> results[] = {{"*", a * b},
                                                               {"+", a + b},
                                                               {"-", a - b},
                                                               {"&", a & b},
                                                               {"|", a | b},
                                                               {"^", a ^ b},
                                                               {"<", a < b},
                                                               {">", a > b},
                                                               {"<=", a <= b},
                                                               {">=", a >= b},
                                                               {"==", a == b},
                                                               {"!=", a != b},
                                                               {"&&", a != 0 && b != 0},
                                                               {"||", a != 0 || b != 0}};
  for (const auto& [symbol, result] : results) {
    if (symbol == op) return result;
  }
  return std::nullopt;
}

class Evaluator {
 public:
  Evaluator(const Tokens& tokens, Range range, const EvaluateName& name)
      : tokens_(tokens), name_(name), next_(range.begin), end_(range.end) {}

  Value whole() {
    const Value value = conditional();
    return next_ == end_ ? value : std::nullopt;
  }

 private:
  bool accept(std::string_view text) {
    if (next_ >= end_ || !tokens_.is(next_, text)) return false;
    ++next_;
    return true;
  }

  Value conditional() {
    const Value condition = binary(1);
    if (!condition || !accept("?")) return condition;
    const Value if_true = conditional();
    if (!accept(":")) return std::nullopt;
    const Value if_false = conditional();
    return *condition != 0 ? if_true : if_false;
  }

  Value binary(int lowest) {
    Value left = unary();
    while (left && next_ < end_ && precedence(tokens_, next_) >= lowest) {
      const std::size_t op = next_++;
      const Value right = binary(precedence(tokens_, op) + 1);
      left = right ? apply(tokens_[op].text, *left, *right) : std::nullopt;
    }
    return left;
  }

  Value unary() {
    if (next_ >= end_) return std::nullopt;
    const std::size_t first = next_;
    next_ = tokens_.next(first);
    if (tokens_.is(first, {"+", "-", "!", "~"})) {
      const Value operand = unary();
      if (!operand) return std::nullopt;
      if (tokens_.is(first, "!")) return *operand == 0;
      return tokens_.is(first, "~") ? apply("-", -1, *operand) : apply(tokens_[first].text, 0, *operand);
    }
    if (tokens_.is(first, "(")) {
      const bool is_cast = next_ == first + 3 && is_wide_integer(first + 1);
      return is_cast ? unary() : evaluate_constant(tokens_, tokens_.inside(first), name_);
    }
    if (tokens_[first].kind == Token::Kind::Number) return parse_integer(tokens_[first].text);
    if (tokens_.is(first, {"true", "false"})) return tokens_.is(first, "true");
    if (is_wide_integer(first)) return unary();
    if (tokens_.is(first, "sizeof")) next_ = tokens_.next(next_);
    while (accept("::")) ++next_;
    return name_({first, next_});
  }

  /// A cast to such a type keeps a size or an index as it is.
  bool is_wide_integer(std::size_t i) const {
    const auto type = scalar_type(tokens_[i].text);
    return type && !is_floating(*type) && size_of(*type) >= 4;
  }

  const Tokens& tokens_;
  const EvaluateName& name_;
  std::size_t next_;
  std::size_t end_;
};

}  // namespace

std::optional<std::int64_t> evaluate_constant(const Tokens& tokens, Range expression, const EvaluateName& name) {
  constexpr std::size_t max_tokens = 1000;  // Bounds the recursion.
  if (expression.empty() || expression.end - expression.begin > max_tokens) return std::nullopt;
  return Evaluator(tokens, expression, name).whole();
}

}  // namespace anymetal::msl
