#include "strict/opencl.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "msl/vocabulary.h"
#include "strict/assertions.h"
#include "strict/declared_names.h"

namespace anymetal::strict {
namespace {

using Place = DeclaredName::Place;
using TokenKind = msl::Token::Kind;

/// Unless it has a suffix, a floating-point literal is a float.
std::string number_in_opencl(const std::string& text) {
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  if (text.find_first_of(is_hex ? "pP" : ".eE") == std::string::npos) return text;
  if (text.ends_with("bf") || text.ends_with("BF")) return fmt::format("bfloat({}f)", text.substr(0, text.size() - 2));
  return text.find_last_of(".0123456789") == text.size() - 1 ? text + "f" : text;
}

/// The declaration of a vector's member, or nothing if `name` is no swizzle.
std::string swizzle_declaration(const std::string& name) {
  for (const std::string_view letters : {"xyzw", "rgba"}) {
    if (name.empty() || name.size() > 4 || name.find_first_not_of(letters) != std::string::npos) continue;
    std::set<std::size_t> components;
    for (const char letter : name) components.insert(letters.find(letter));
    return fmt::format(" __MSL_SWIZZLE({}, {}, {}, {})", name, name.size(), *components.rbegin(),
                       components.size() < name.size());
  }
  return "";
}

class Rewriter {
 public:
  explicit Rewriter(const Source& source) : source_(source), tokens_(source.tokens) {
    for (std::size_t i = 0; i < tokens_.size(); ++i) spelling_.push_back(spell(i));
    text_ = spelling_;
  }

  std::string render(const Obstacles& obstacles) {
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_.is_attribute(i)) erase({i, tokens_.next(i)});
    }
    for (const Declaration& declaration : source_.declarations) {
      if (declaration.kind == Declaration::Kind::Variable) define_function_constant(declaration);
      qualify_members(declaration);
    }
    for (const DeclaredName& declared : source_.names) place_variable(declared);
    for (const Declaration* kernel : source_.kernels) assert_rules(*kernel);
    avoid_obstacles(source_, obstacles, text_);
    pass_functions_by_type();

    std::string all = prelude();
    for (const std::string& line : text_) all.append(line).push_back('\n');
    return all;
  }

 private:
  std::string spell(std::size_t i) const {
    const msl::Token& token = tokens_[i];
    if (token.kind == TokenKind::Pragma || token.text == "kernel") return "";
    if (msl::is_address_space(token.text)) return "__msl_" + token.text;
    if (token.kind == TokenKind::Word) return unreserved(token.text);
    if (token.kind != TokenKind::Number) return token.text;
    const std::string number = number_in_opencl(token.text);
    const bool is_float = number.ends_with('f') && number.find('.') != std::string::npos;
    return is_float && tokens_.is(i + 1, ";") ? fmt::format("__msl::literal({})", number) : number;
  }

  std::string prelude() const {
    std::set<std::string> swizzles;
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_.is(i, {".", "->"})) swizzles.insert(swizzle_declaration(tokens_[i + 1].text));
    }
    std::string text = "#define __MSL_SWIZZLES";
    for (const std::string& swizzle : swizzles) text += swizzle;
    text += "\n#include \"prelude/arguments.h\"\n";
    if (source_.includes_library) {
      for (const std::string_view part : {"containers", "cooperation", "functions", "traits"}) {
        text += fmt::format("#include \"prelude/{}.h\"\n", part);
      }
    }
    return text + fmt::format("#line 1 \"{}\"\n", token_file);
  }

  void erase(Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) text_[i].clear();
  }

  /// A declaration that ends the line of token `host`, and is reported at another token.
  void add_assertion(std::size_t host, const Assertion& assertion) {
    text_[host] += fmt::format("\n#line {}\nstatic_assert({}, \"{}{}\");\n#line {}\n", assertion.token + 1,
                               assertion.condition, rule_prefix, assertion.reason, host + 1);
  }

  void define_function_constant(const Declaration& declaration) {
    const auto attribute = msl::find_attribute(tokens_, declaration.tokens, "function_constant");
    const msl::Declarator& constant = declaration.declarators.front();
    if (!attribute || !constant.initializer.empty()) return;
    const std::size_t semicolon = declaration.tokens.end - 1;
    if (const std::size_t word = tokens_.find(constant.type, {"constexpr"}); word != constant.type.end) {
      text_[word].clear();
    }
    const std::string type = fmt::format("decltype({})", spelling_[constant.name_token]);
    text_[semicolon] = constant.extents.empty() ? fmt::format("= __msl::unknown<{}>();", type) : "= {};";
    add_assertion(semicolon, {attribute->token, fmt::format("__msl::is_scalar_or_vector<{}>", type),
                              "a function constant must be a scalar or a vector"});
  }

  /// OpenCL points to a function in the generic space, where no template argument is. A parameter that is declared
  /// as a function becomes the right pointer.
  void pass_functions_by_type() {
    std::set<std::string> parameter_words;
    const auto drop_stars = [&](Range range) {
      for (std::size_t i = range.begin; i < range.end; i = tokens_.next(i)) {
        if (!tokens_.is(i, "(") || !tokens_.is(i + 1, "*") || !tokens_.is(tokens_.next(i), "(")) continue;
        erase({i, i + 2});
        text_[tokens_.partner(i)].clear();
      }
    };
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      if (!tokens_.is(i, "template") || !tokens_.opens(i + 1)) continue;
      const Range parameters = tokens_.inside(i + 1);
      drop_stars(parameters);
      for (std::size_t word = parameters.begin; word < parameters.end; ++word)
        parameter_words.insert(tokens_[word].text);
    }
    for (const Declaration& alias : source_.declarations) {
      if (alias.kind == Declaration::Kind::Alias && parameter_words.contains(alias.declarators.front().name)) {
        drop_stars(alias.tokens);
      }
    }
  }

  /// In MSL, a member function with no address space serves objects in `thread`; in OpenCL it would serve all.
  void qualify_members(const Declaration& record) {
    for (const Declaration& member : record.members) {
      qualify_members(member);
      if (member.kind != Declaration::Kind::Function || !member.parameters) continue;
      if (tokens_.find({member.head, member.name_token}, {"static", "friend"}) != member.name_token) continue;
      const std::size_t close = member.parameters->end;
      std::string_view space = "thread";
      bool is_const = false;
      for (std::size_t i = close + 1; msl::is_qualifier(tokens_[i].text); ++i) {
        is_const = is_const || tokens_.is(i, "const");
        if (!msl::is_address_space(tokens_[i].text)) continue;
        space = tokens_[i].text;
        text_[i].clear();
      }
      text_[close] += member_qualifier(space, member.name == record.name, is_const);
    }
  }

  static std::string_view member_qualifier(std::string_view space, bool is_constructor, bool is_const) {
    if (space == "device") return " __local";
    if (space == "constant") return is_constructor || is_const ? " __global" : " const __global";
    // A temporary has no address space, so only a generic constructor can make one.
    if (space == "thread") return is_constructor ? " __generic" : " __private";
    return is_constructor ? " __constant" : " __generic";
  }

  void place_variable(const DeclaredName& declared) {
    if (declared.place == Place::Parameter || declared.place == Place::Cast) return;
    // OpenCL would deduce a generic pointer, and lose the address space.
    const Range type = declared.type;
    if (tokens_.is(type.end - 2, "auto") && tokens_.is(type.end - 1, "*") &&
        tokens_.find(type, {"device", "constant", "threadgroup", "thread"}) == type.end) {
      erase({type.end - 1, type.end});
    }
    const auto space = own_address_space(tokens_, declared);
    if (!space || tokens_.is(declared.name + 1, "(") || tokens_.is(declared.name, "operator")) return;
    const bool is_local = declared.place == Place::Kernel || declared.place == Place::Function;
    if (is_local && tokens_.is(*space, "threadgroup")) {
      declare_by_reference(declared);
    } else if (declared.place == Place::Program ? !tokens_.is(*space, "constant") : is_local) {
      text_[*space] = tokens_.is(*space, "constant") ? "const" : "";  // The lint has judged it.
    }
  }

  /// No variable can be declared in the space that stands for `threadgroup`, so each becomes a reference into it.
  void declare_by_reference(const DeclaredName& declared) {
    for (std::size_t i = declared.type.begin; i < declared.type.end; ++i) {
      if (tokens_.is(i, "static")) text_[i].clear();
      if (tokens_.is(i, "alignas")) erase({i, tokens_.next(i + 1)});
    }
    text_[declared.type.begin].insert(0, "typedef ");
    for (const Range part : tokens_.split({declared.name, declared.end})) {
      erase({tokens_.find(part, {"=", "{"}), part.end});
      const std::string alias = fmt::format("__msl_type_{}", part.begin);
      text_[declared.end] += fmt::format(" {0}& {1} = __msl::storage<{0}>();", alias, text_[part.begin]);
      text_[part.begin] = alias;
    }
  }

  void assert_rules(const Declaration& kernel) {
    for (const Range range : tokens_.split(*kernel.parameters)) {
      const msl::Declarator parameter = msl::parse_declarator(tokens_, range);
      if (parameter.name.empty() && tokens_.spell(range) != "void") {
        text_[parameter.type.end - 1] += " " + parameter_name(parameter);
      }
    }
    for (const Assertion& assertion : kernel_assertions(tokens_, kernel, spelling_)) {
      add_assertion(kernel.body->begin - 1, assertion);
    }
  }

  const Source& source_;
  const Tokens& tokens_;
  std::vector<std::string> spelling_;  ///< Of each token by itself.
  std::vector<std::string> text_;      ///< With what has been erased and added.
};

}  // namespace

std::string to_opencl(const Source& source, const Obstacles& obstacles) {
  return Rewriter(source).render(obstacles);
}

std::string unreserved(const std::string& name) {
  constexpr std::array keywords{"global",     "local",   "generic",     "read_only",      "write_only",
                                "read_write", "pipe",    "vec_step",    "addrspace_cast", "sampler_t",
                                "event_t",    "queue_t", "clk_event_t", "reserve_id_t"};
  const bool is_reserved =
      std::ranges::find(keywords, name) != keywords.end() || (name.starts_with("image") && name.ends_with("_t"));
  return is_reserved ? std::string(name_prefix) + name : name;
}

}  // namespace anymetal::strict
