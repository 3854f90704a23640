#include "msl/lowering.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "msl/address_spaces.h"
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
  Lowering(const Program& program, const ConstantValues& values, Target target, Rewriter& rewriter)
      : program_(program), tokens_(program.tokens), values_(values), target_(target), rewriter_(rewriter) {}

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
      if (is_range_initializer(i)) {
        lower_range_initializer(i);
        i = tokens_.next(i) + 1;
        continue;
      }
      switch (tokens_[i].kind) {
        case Token::Kind::Word:
          lower_word(declaration, i);
          break;
        case Token::Kind::Number:
          lower_number(i);
          break;
        case Token::Kind::Symbol:
          lower_symbol(i);
          break;
        case Token::Kind::Pragma:
          lower_pragma(i);
          break;
        case Token::Kind::Quoted:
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
    const auto found = std::ranges::find(program_.constants, &declaration);
    if (found == program_.constants.end()) return;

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
    if (word == "kernel" || word == "__extension__") return rewriter_.replace(i, "");
    // Plain `char` is signed in MSL, and the same type as `int8_t`.
    if (word == "char" && !tokens_.is(i - 1, {"signed", "unsigned"}) && !tokens_.is(i + 1, {"signed", "unsigned"})) {
      return rewriter_.replace(i, "int8_t");
    }
    if (word == "long" && tokens_.is(i + 1, "long")) tokens_.refuse(i, "'long long' is not supported: use 'long'");
    if (word == "is_function_constant_defined" && tokens_.is(i + 1, "(")) return rewriter_.replace(i, "");
    if (tokens_.is(i - 2, "is_function_constant_defined")) return rewriter_.replace(i, word + "_anymetal_defined");

    // g++ evaluates arguments from right to left, except in braces.
    if (is_vector_name(word) && tokens_.is(i + 1, "(") && tokens_.split(tokens_.inside(i + 1)).size() > 1) {
      rewriter_.replace(i + 1, "{");
      return rewriter_.replace(tokens_.partner(i + 1), "}");
    }

    const bool is_deleted_function = word == "delete" && tokens_.is(i - 1, "=");
    if (const auto feature = unsupported_feature(word); feature && !is_deleted_function && !globals_.contains(word)) {
      tokens_.refuse(i, fmt::format("'{}' is not supported: {}", word, *feature));
    }
  }

  void lower_member(std::size_t i) {
    const auto components = swizzle_components(tokens_[i].text);
    if (!components || members_.contains(tokens_[i].text) || tokens_.is(i + 1, "(")) return;
    rewriter_.replace(
        i, fmt::format("template {}<{}>()", tokens_.is_assignment(i + 1) ? "swizzle_target" : "swizzle", *components));
  }

  /// An unsuffixed floating literal is a float in MSL.
  void lower_number(std::size_t i) {
    std::string text = tokens_[i].text;
    std::ranges::transform(text, text.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    if (text.find_first_of(text.starts_with("0x") ? "p" : ".e") == std::string::npos) {
      if (const std::size_t suffix = text.find("ll"); suffix != std::string::npos) {
        rewriter_.replace(i, text.erase(suffix, 1));
      }
      return;
    }
    if (text.ends_with('l')) tokens_.refuse(i, "'long double' is not supported: MSL has no 64-bit floating-point type");
    if (text.ends_with("bf")) return rewriter_.replace(i, "::msl::bfloat(" + text.substr(0, text.size() - 2) + "f)");
    if (text.ends_with('h')) return rewriter_.replace(i, "::msl::half(" + text.substr(0, text.size() - 1) + "f)");
    if (!text.ends_with('f')) rewriter_.replace(i, text + "f");
  }

  /// Whether the right operand of the operator at `i` is a literal that needs no guard from stdlib/operators.h.
  bool has_safe_operand(std::size_t i, bool is_shift) const {
    const std::string& text = tokens_[i + 1].text;
    if (tokens_[i + 1].kind != Token::Kind::Number) return false;
    if (tokens_.is_assignment(i) && !tokens_.is(i + 2, {";", ")", ","})) return false;
    if (!is_shift) return text[0] != '0' || text.find('.') != std::string::npos;
    const unsigned long count = std::strtoul(text.c_str(), nullptr, 0);
    return count < 32 && text.find_first_of("bB") == std::string::npos && !tokens_.is(i + 2, {"+", "-", "*", "/", "%"});
  }

  /// `{[first ... last] = 0}` is an extension that only clang++ has.
  void lower_range_initializer(std::size_t open) {
    const std::size_t equals = tokens_.next(open);
    const std::string& value = tokens_[equals + 1].text;
    const bool is_zero =
        tokens_[equals + 1].kind == Token::Kind::Number && value.find_first_not_of("0.fhu") == std::string::npos;
    if (!tokens_.is(open - 1, "{") || !is_zero || !tokens_.is(equals + 2, "}")) {
      tokens_.refuse(open, "'[first ... last] =' is supported only where it sets a whole array to zero");
    }
    rewriter_.erase({open, equals + 2});
  }

  bool is_range_initializer(std::size_t i) const {
    if (!tokens_.is(i, "[") || !tokens_.is(i - 1, {"{", ","}) || !tokens_.is(tokens_.next(i), "=")) return false;
    return tokens_.contains(tokens_.inside(i), {"..."});
  }

  void lower_symbol(std::size_t i) {
    const std::string& symbol = tokens_[i].text;
    if (tokens_.is(i - 1, "operator") || tokens_.is(i - 1, "...") || tokens_.is(i + 1, "...")) return;
    if (tokens_.is(i, {"/", "%", "/=", "%="}) && target_ == Target::Cpu && !has_safe_operand(i, false)) {
      rewriter_.replace(i, symbol + " ::anymetal::Divide{}" + (tokens_.is_assignment(i) ? " =" : "->*"));
    } else if (tokens_.is(i, {"<<", ">>", "<<=", ">>="}) && !has_safe_operand(i, true)) {
      rewriter_.replace(i, symbol + " ::anymetal::Shift{} " + (tokens_.is_assignment(i) ? "=" : symbol));
    } else if (symbol == "::" && names_global_scope(i)) {
      rewriter_.replace(i, "::msl::");
    }
  }

  bool names_global_scope(std::size_t i) const {
    const std::string& before = tokens_[i - 1].text;
    if (tokens_.is_word(i - 1)) {
      return introduces_expression(before) || is_qualifier(before) || tokens_.is(i - 1, {"using", "namespace"});
    }
    if (before == ")") return !tokens_.is(tokens_.partner(i - 1) - 1, "decltype");
    return before != ">" || !tokens_.closes(i - 1);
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
  std::set<std::string> globals_;
  std::set<std::string> members_;
};

}  // namespace

void lower(const Program& program, const Kernel& kernel, std::span<const Selected> selection,
           const ConstantValues& values, Target target, Rewriter& rewriter) {
  Lowering lowering(program, values, target, rewriter);
  for (const Selected& selected : selection) lowering.note_names(*selected.declaration, false);
  for (const Selected& selected : selection) lowering.lower(*selected.declaration, selected.tokens);
  if (kernel.declaration->kind == Kind::Instantiation) lowering.lower(*kernel.declaration, kernel.declaration->tokens);
}

}  // namespace anymetal::msl
