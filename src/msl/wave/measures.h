// What a file or a use of a macro is going to cost, and the forms that would crash Wave.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "msl/wave/library.h"
#include "msl/wave/text.h"

namespace anymetal::msl::on_wave {

template <class Container>
std::size_t weight_of(const Container& tokens) {
  std::size_t weight = 0;
  for (const WaveToken& token : tokens) weight += ExpansionMeter::weight_of_token(token.get_value().size());
  return weight;
}

/// Follows a line, and refuses a directive that Wave could not take.
class DirectiveCheck {
 public:
  bool is_inside() const { return tokens_ > 0; }

  void see(const WaveToken& token) {
    const wave::token_id id = token;
    if (ends_line(token)) {
      if (is_bare_pragma_) throw PreprocessorLimit("this #pragma is empty");
      if (open_in_optional_) throw PreprocessorLimit("a __VA_OPT__ lacks its parentheses");
      *this = {};
      return;
    }
    if (!is_inside() && !IS_CATEGORY(unsigned{id}, wave::PPTokenType)) return;
    is_bare_pragma_ = id == wave::T_PP_PRAGMA;
    is_condition_ = is_condition_ || is_condition(token);
    if (!is_condition_ || !is_blank(token)) ExpansionMeter::require_short(++tokens_, is_condition_);
    if (!open_in_optional_) {
      if (token.get_value() == "__VA_OPT__") open_in_optional_ = 0;
    } else if (id == wave::T_LEFTPAREN) {
      ++*open_in_optional_;
    } else if (id == wave::T_RIGHTPAREN && --*open_in_optional_ == 0) {
      open_in_optional_.reset();
    }
  }

 private:
  std::size_t tokens_ = 0;
  bool is_condition_ = false;
  bool is_bare_pragma_ = false;
  std::optional<int> open_in_optional_;  ///< Parentheses.
};

/// Wave parses a directive before it calls any hook, so a file is first read on its own. Returns its number of tokens.
inline std::size_t measure_file(std::string& text, const std::string& path, ExpansionMeter& meter, Position& place) {
  const std::size_t line_length = longest_line(text);
  std::size_t tokens = 0;
  DirectiveCheck directive;
  using Lexer = wave::cpplexer::lex_iterator<WaveToken>;
  for (Lexer token(text.begin(), text.end(), Position(path.c_str()), language), end; token != end; ++token, ++tokens) {
    const wave::token_id id = *token;
    const auto& value = token->get_value();
    if (id == wave::T_EOF) break;
    if (!directive.is_inside()) place = token->get_position();
    meter.read_token(value.size());
    // Before it gives up on a quote or on the name of a header, the lexer reads to the end of the line.
    if (value == "\"" || value == "'" || id == wave::T_PP_INCLUDE) ExpansionMeter::read_ahead(line_length);
    directive.see(*token);
  }
  return tokens;
}

template <class Container>
std::size_t heaviest_in(const Container& tokens) {
  std::size_t bytes = 0;
  for (const WaveToken& token : tokens) bytes = std::max(bytes, token.get_value().size());
  return ExpansionMeter::weight_of_token(bytes);
}

template <class Container>
ExpansionMeter::Call measure_call(const Container& definition, bool has_parameters,
                                  const std::vector<Container>& arguments) {
  ExpansionMeter::Call call{.definition_weight = weight_of(definition), .heaviest_token = heaviest_in(definition)};
  std::vector<std::size_t> starts{0};  // Of each argument, as though they were one list.
  for (const Container& argument : arguments) {
    starts.push_back(starts.back() + 1 + weight_of(argument));
    call.heaviest_token = std::max(call.heaviest_token, heaviest_in(argument));
  }
  call.arguments_weight = starts.back();
  const auto start_of = [&](std::size_t argument) { return starts[std::min(argument, arguments.size())]; };

  std::map<wave::token_id, std::size_t> uses;
  std::size_t chain = 0;
  wave::token_id before = wave::T_UNKNOWN;
  for (const WaveToken& token : definition) {
    if (is_blank(token)) continue;
    const wave::token_id id = token;
    const wave::token_id previous = std::exchange(before, BASE_TOKEN(unsigned{id}));
    if (before == wave::T_POUND_POUND) {
      ++call.pastes;
      call.longest_chain = std::max(call.longest_chain, ++chain);
    } else if (previous != wave::T_POUND_POUND) {
      chain = 0;
    }
    if (!IS_CATEGORY(unsigned{id}, wave::ParameterTokenType)) {
      if (has_parameters && previous == wave::T_POUND)
        throw PreprocessorLimit("a macro's # is not followed by a parameter");
      continue;
    }
    call.most_uses = std::max(call.most_uses, ++uses[id]);
    if (IS_EXTCATEGORY(unsigned{id}, wave::OptParameterTokenType) &&
        (previous == wave::T_POUND || previous == wave::T_POUND_POUND)) {
      throw PreprocessorLimit("__VA_OPT__ is not supported after # or ##");
    }
    if (previous != wave::T_POUND) continue;
    const bool is_variadic = IS_EXTCATEGORY(unsigned{id}, wave::ExtParameterTokenType);
    const std::size_t index = id - (is_variadic ? wave::T_EXTPARAMETERBASE : wave::T_PARAMETERBASE);
    call.string_weights.push_back((is_variadic ? starts.back() : start_of(index + 1)) - start_of(index));
  }
  return call;
}

}  // namespace anymetal::msl::on_wave
