#include "msl/lowering.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "msl/address_spaces.h"
#include "msl/guards.h"
#include "msl/literals.h"
#include "msl/vocabulary.h"
#include "support/fail.h"

namespace anymetal::msl {
namespace {

using Kind = Declaration::Kind;

/// The component numbers of a swizzle such as `zyx`, as "2, 1, 0".
std::optional<std::string> swizzle_components(std::string_view name) {
  if (name.size() < 2 || name.size() > 4) return std::nullopt;
  for (const std::string_view letters : {"xyzw", "rgba"}) {
    if (name.find_first_not_of(letters) != std::string_view::npos) continue;
    std::string list;
    for (const char letter : name) list += fmt::format("{}{}", list.empty() ? "" : ", ", letters.find(letter));
    return list;
  }
  return std::nullopt;
}

bool is_vector_name(std::string_view name) {
  if (name.starts_with("packed_")) name.remove_prefix(std::string_view("packed_").size());
  return name.size() > 1 && name.back() >= '2' && name.back() <= '4' && scalar_type(name.substr(0, name.size() - 1));
}

/// An expression with exactly these bits, which keeps infinities and NaNs.
std::string constant_value(const TypeLayout& type, std::span<const std::byte> bytes) {
  const std::size_t size = size_of(type.scalar);
  std::string list;
  for (std::size_t element = 0; element < type.count; ++element) {
    std::uint64_t bits = 0;
    for (std::size_t i = size; i-- > 0;) bits = bits << 8 | static_cast<std::uint64_t>(bytes[element * size + i]);
    list += element == 0 ? "" : ", ";
    list += is_floating(type.scalar) ? fmt::format("::anymetal::bit_cast<{}>(::anymetal::UnsignedOfSize<{}>({}U))",
                                                   cpp_name_of(type.scalar), size, bits)
                                     : fmt::format("{}({}UL)", cpp_name_of(type.scalar), bits);
  }
  return list;
}

class Lowering {
 public:
  Lowering(const Program& program, std::span<const Selected> selection, const ConstantValues& values, Target target,
           Rewriter& rewriter)
      : program_(program),
        tokens_(program.tokens),
        values_(values),
        target_(target),
        rewriter_(rewriter),
        guards_(tokens_, selection, target) {}

  /// A user's own names hide swizzles and the words of unsupported features.
  void note_names(const Declaration& declaration, bool is_member) {
    for (const std::string& name : declaration.names()) (is_member ? members_ : globals_).insert(name);
    for (const Declaration& member : declaration.members) note_names(member, true);
  }

  void lower(const Declaration& declaration, Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      if (tokens_.is_attribute(i)) {
        lower_attribute(declaration, i);
        i = tokens_.partner(i);
        continue;
      }
      if (is_range_initializer(tokens_, i)) {
        i = lower_range_initializer(tokens_, i, rewriter_);
        continue;
      }
      switch (tokens_[i].kind) {
        case Token::Kind::Word:
          lower_word(declaration, i);
          break;
        case Token::Kind::Number:
          lower_number(tokens_, i, rewriter_);
          break;
        case Token::Kind::Symbol:
          lower_symbol(i);
          break;
        case Token::Kind::Pragma:
          lower_pragma(i);
          break;
        case Token::Kind::Quoted:
          lower_string(tokens_, i, rewriter_);
          break;
      }
    }
    if (declaration.kind == Kind::Variable) lower_global(declaration);
    if (declaration.is_kernel && declaration.kind == Kind::Function && range.end == declaration.tokens.end &&
        tokens_.find(range, {"inline"}) == range.end) {
      rewriter_.wrap({declaration.head, declaration.tokens.end}, "ANYMETAL_INLINE ", "");
    }
  }

 private:
  void lower_attribute(const Declaration& declaration, std::size_t open) {
    const Range range = {open, tokens_.next(open)};
    if (tokens_.is(open + 2, "gnu")) return;
    if (declaration.kind == Kind::Record && find_attribute(tokens_, range, "function_constant")) {
      tokens_.refuse(open, "struct members that depend on function constants are not supported");
    }
    rewriter_.erase(range);
  }

  void lower_global(const Declaration& declaration) {
    const Declarator& declarator = declaration.declarators.front();
    if (tokens_.find(declaration.tokens, {"constant", "constexpr", "const"}) == declaration.tokens.end) {
      tokens_.refuse(declarator.name_token, "a variable outside functions must be in the constant address space");
    }
    const auto found = std::ranges::lower_bound(program_.constants, &declaration);
    if (found == program_.constants.end() || *found != &declaration) return;

    const FunctionConstantInfo& constant = program_.constant_infos[found - program_.constants.begin()];
    const auto value = values_.find(constant.index);
    const bool is_set = value != values_.end();
    if (is_set && value->second.size() < size_of(constant.type.scalar) * constant.type.count) {
      fail<ArgumentError>("function constant '{}' is a {}, but its value has only {} bytes", constant.name,
                          constant.type.name, value->second.size());
    }
    if (!tokens_.contains(declaration.tokens, {"constexpr"})) rewriter_.wrap(declaration.tokens, "constexpr ", "");
    rewriter_.replace(declaration.tokens.end - 1,
                      fmt::format("{{{}}}; constexpr bool {}_anymetal_defined = {};",
                                  is_set ? constant_value(constant.type, value->second) : "", constant.name, is_set));
  }

  void lower_word(const Declaration& declaration, std::size_t i) {
    const std::string& word = tokens_[i].text;
    if (tokens_.is(i - 1, {".", "->"})) return lower_member(i);
    if (is_address_space(word)) return lower_address_space(tokens_, declaration, i, rewriter_);
    if (tokens_.is(i, {"kernel", "register", "__extension__"})) return rewriter_.replace(i, "");
    if (word == "char" && !tokens_.is(i - 1, {"signed", "unsigned"}) && !tokens_.is(i + 1, {"signed", "unsigned"})) {
      return rewriter_.replace(i, "::anymetal::Char");
    }
    if (word == "long" && tokens_.is(i + 1, "long")) tokens_.refuse(i, "'long long' is not supported: use 'long'");
    if (word == "is_function_constant_defined" && tokens_.is(i + 1, "(")) {
      const std::size_t name = tokens_.partner(i + 1) - 1;
      rewriter_.replace(name, tokens_[name].text + "_anymetal_defined");
      return rewriter_.replace(i, "");
    }

    // g++ evaluates arguments from right to left, except in braces.
    if ((is_vector_name(word) || is_matrix_name(word)) && tokens_.is(i + 1, "(") &&
        tokens_.split(tokens_.inside(i + 1)).size() > 1) {
      rewriter_.replace(i + 1, "{");
      return rewriter_.replace(tokens_.partner(i + 1), "}");
    }

    const bool is_deleted_function = word == "delete" && tokens_.is(i - 1, "=");
    if (const auto feature = unsupported_feature(word); feature && !is_deleted_function && !globals_.contains(word)) {
      tokens_.refuse(i, fmt::format("'{}' is not supported: {}", word, *feature));
    }
  }

  /// Past the parentheses that close at `i` and only group.
  std::size_t after_grouping(std::size_t i) const {
    for (; tokens_.is(i, ")"); ++i) {
      const std::size_t before = tokens_.partner(i) - 1;
      if (tokens_.closes(before) ? !tokens_.is(before, "}")
                                 : tokens_.is_word(before) && !introduces_expression(tokens_[before].text))
        break;
    }
    return i;
  }

  /// Whether the swizzle at `i` is written: whole, or through an index, a component or a further swizzle.
  bool is_written(std::size_t i) const {
    const auto writes = [&](std::size_t at) { return tokens_.is_assignment(at) || tokens_.is(at, {"++", "--"}); };
    const std::size_t next = after_grouping(i + 1);
    if (tokens_.is(next, "[")) return writes(after_grouping(tokens_.next(next)));
    return tokens_.is(next, ".") ? is_written(next + 1) : writes(next);
  }

  void lower_member(std::size_t i) {
    const auto components = swizzle_components(tokens_[i].text);
    if (!components || members_.contains(tokens_[i].text) || tokens_.is(i + 1, "(")) return;
    const bool is_target = is_written(i);
    rewriter_.replace(i, fmt::format("template {}<{}>()", is_target ? "swizzle_target" : "swizzle", *components));
    // A target has no members for its components.
    const std::size_t dot = after_grouping(i + 1);
    if (!is_target || !tokens_.is(dot, ".") || tokens_[dot + 1].text.size() != 1) return;
    const std::size_t letter = std::string_view("xyzwrgba").find(tokens_[dot + 1].text);
    if (letter == std::string_view::npos || letter % 4 >= tokens_[i].text.size()) {
      tokens_.refuse(dot + 1, "the swizzle names a component that the vector does not have");
    }
    rewriter_.replace(dot, "");
    rewriter_.replace(dot + 1, fmt::format("[{}]", letter % 4));
  }

  void lower_symbol(std::size_t i) {
    if (tokens_.is(i - 1, "operator") || tokens_.is(i - 1, "...") || tokens_.is(i + 1, "...")) return;
    if (tokens_.is(i, "::") && names_global_scope(i)) rewriter_.replace(i, "::msl::");
    guards_.lower(i, rewriter_);
  }

  bool names_global_scope(std::size_t i) const {
    const std::string& before = tokens_[i - 1].text;
    if (tokens_.is_word(i - 1)) {
      return introduces_expression(before) || is_qualifier(before) ||
             tokens_.is(i - 1,
                        {"using", "namespace", "typename", "typedef", "inline", "static", "constexpr", "struct"});
    }
    if (before == ")") return !tokens_.is(tokens_.partner(i - 1) - 1, "decltype");
    return before != ">" || !tokens_.closes(i - 1) || tokens_.is(tokens_.partner(i - 1) - 1, "template");
  }

  /// Pragmas are dropped, except that unrolling decides on CUDA whether arrays stay in registers.
  void lower_pragma(std::size_t i) {
    const std::string& text = tokens_[i].text;
    const std::size_t word = text.find("unroll");
    if (target_ != Target::Cuda || word == std::string::npos || !tokens_.is(i + 1, {"for", "while", "do"})) return;
    const std::size_t digits = text.find_first_not_of(" (_count", word + 6);
    std::size_t count = digits == std::string::npos ? 0 : std::strtoul(text.c_str() + digits, nullptr, 10);
    if (text.find("nounroll") != std::string::npos || text.find("disable") != std::string::npos) count = 1;
    rewriter_.replace(
        i, fmt::format("\n#pragma unroll {}{}", count == 0 ? "" : std::to_string(count), rewriter_.line_directive(i)));
  }

  const Program& program_;
  const Tokens& tokens_;
  const ConstantValues& values_;
  Target target_;
  Rewriter& rewriter_;
  Guards guards_;
  std::set<std::string> globals_;
  std::set<std::string> members_;
};

}  // namespace

void lower(const Program& program, const Kernel& kernel, std::span<const Selected> selection,
           const ConstantValues& values, Target target, Rewriter& rewriter) {
  Lowering lowering(program, selection, values, target, rewriter);
  for (const Selected& selected : selection) lowering.note_names(*selected.declaration, false);
  for (const Selected& selected : selection) lowering.lower(*selected.declaration, selected.tokens);
  if (kernel.declaration->kind == Kind::Instantiation) lowering.lower(*kernel.declaration, kernel.declaration->tokens);
}

}  // namespace anymetal::msl
