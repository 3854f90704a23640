#include "msl/guards.h"

#include <cstdlib>

namespace anymetal::msl {

Guards::Guards(const Tokens& tokens, std::span<const Selected> selection, Target target)
    : tokens_(tokens), target_(target) {
  for (const Selected& selected : selection) {
    for (std::size_t i = selected.tokens.begin; i < selected.tokens.end; ++i) {
      if (!tokens.is_word(i) || !tokens.is(i + 1, ":") || !(tokens.is_word(i - 1) || tokens.is(i - 1, ","))) continue;
      if (tokens.is(i - 1, {"case", "struct", "class", "enum"})) continue;
      if (tokens.is(tokens.find({i, tokens.size()}, {";", "{", ")"}), ";")) bit_fields_.insert(tokens[i].text);
    }
  }
}

void Guards::lower(std::size_t i, Rewriter& rewriter) const {
  const bool divides = tokens_.is(i, {"/", "%", "/=", "%="}) && target_ == Target::Cpu;
  const bool shifts = tokens_.is(i, {"<<", ">>", "<<=", ">>="});
  if ((!divides && !shifts) || has_safe_operand(i, shifts)) return;

  // A narrow unsigned bit-field takes part as an `int`, but a template would deduce its declared type.
  const bool assigns = tokens_.is_assignment(i);
  std::string text = (!assigns && ends_with_bit_field(i) ? "* 1 " : "") + tokens_[i].text;
  if (shifts) return rewriter.replace(i, text + " ::anymetal::Shift{} " + (assigns ? "=" : tokens_[i].text));
  text += assigns ? " ::anymetal::Divide{} =" : " ::anymetal::Divide{}->*";
  rewriter.replace(i, ends_with_bit_field(end_of_operand(i + 1)) ? text + " +" : text);
}

/// Whether the right operand of the operator at `i` is a literal that needs no guard.
bool Guards::has_safe_operand(std::size_t i, bool is_shift) const {
  const std::string& text = tokens_[i + 1].text;
  if (tokens_[i + 1].kind != Token::Kind::Number) return false;
  if (tokens_.is_assignment(i) && !tokens_.is(i + 2, {";", ")", ","})) return false;
  if (!is_shift) return text[0] != '0' || text.find('.') != std::string::npos;
  const unsigned long count = std::strtoul(text.c_str(), nullptr, 0);
  return count < 32 && text.find_first_of("bB") == std::string::npos && !tokens_.is(i + 2, {"+", "-", "*", "/", "%"});
}

bool Guards::ends_with_bit_field(std::size_t end) const {
  while (tokens_.is(end - 1, ")") &&
         (!tokens_.is_word(tokens_.partner(end - 1) - 1) || tokens_.is(tokens_.partner(end - 1) - 1, "return"))) {
    --end;
  }
  return bit_fields_.contains(tokens_[end - 1].text);
}

std::size_t Guards::end_of_operand(std::size_t begin) const {
  while (tokens_.is_word(begin) || tokens_.opens(begin) || tokens_.is(begin, {".", "->", "::"})) {
    begin = tokens_.next(begin);
  }
  return begin;
}

}  // namespace anymetal::msl
