#include "msl/promotions.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

namespace anymetal::msl {
namespace {

bool takes_one_float(const Tokens& tokens, const Declaration& function) {
  Range parameter = function.parameters.value_or(Range{});
  if (tokens.is(parameter.begin, "const")) ++parameter.begin;
  return tokens.is(parameter.begin, "float") &&
         (parameter.end == parameter.begin + 1 ||
          (parameter.end == parameter.begin + 2 && tokens.is_word(parameter.begin + 1)));
}

}  // namespace

void add_widening_overloads(const Tokens& tokens, std::span<const Selected> selection, Rewriter& rewriter) {
  std::map<std::pair<std::vector<std::string>, std::string_view>, std::vector<const Declaration*>> overloads;
  for (const Selected& selected : selection) {
    const Declaration& declaration = *selected.declaration;
    if (declaration.kind == Declaration::Kind::Function)
      overloads[{declaration.scope, declaration.name}].push_back(&declaration);
  }
  for (const auto& [key, functions] : overloads) {
    const std::string_view name = key.second;
    // A template would take the `half` as it is, and must not lose to the new overload.
    const auto is_template = [](const Declaration* function) { return function->template_parameters.has_value(); };
    if (functions.size() < 2 || name == "operator" || std::ranges::any_of(functions, is_template)) continue;
    for (const Declaration* function : functions) {
      if (!function->body || tokens.is(function->name_token - 1, "::") || !takes_one_float(tokens, *function)) continue;
      rewriter.wrap(function->tokens, "",
                    fmt::format(" template <class H, ::anymetal::Require<::anymetal::is_float16<H>> = 0> "
                                "ANYMETAL_INLINE constexpr auto {0}(H x) {{ return ({0})(float(x)); }}",
                                name));
    }
  }
}

}  // namespace anymetal::msl
