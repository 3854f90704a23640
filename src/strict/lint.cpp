#include "strict/lint.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "msl/type_resolver.h"
#include "msl/vocabulary.h"
#include "strict/declared_names.h"

namespace anymetal::strict {
namespace {

using Place = DeclaredName::Place;

class Linter {
 public:
  explicit Linter(const Source& source) : source_(source), tokens_(source.tokens) {}

  std::vector<Finding> run() {
    for (std::size_t i = 0; i < tokens_.size(); ++i) {
      note_alias(i);
      check_word(i);
      check_lambda(i);
      check_base_class(i);
    }
    for (const DeclaredName& declared : source_.names) {
      check_pointers(declared);
      check_storage(declared);
    }
    check_function_constants();
    check_kernel_names();
    excuse_internals();
    return std::move(findings_);
  }

 private:
  void refuse(std::size_t token, std::string reason) { findings_.push_back({token, std::move(reason)}); }

  void check_word(std::size_t i) {
    const std::string& word = tokens_[i].text;
    if (word == "double") refuse(i, "MSL has no 'double': use 'float'");
    if (word == "long" && tokens_.is(i + 1, "long")) refuse(i, "MSL has no 'long long': 'long' has 64 bits");
    if (tokens_.is(i, {"try", "throw"})) refuse(i, fmt::format("MSL has no exceptions, so no '{}'", word));
    if (tokens_.is(i, {"dynamic_cast", "typeid"})) {
      refuse(i, fmt::format("MSL has no run-time type information, so no '{}'", word));
    }
    if (tokens_.is(i, {"goto", "virtual", "new", "thread_local", "register"}) ||
        (word == "delete" && !tokens_.is(i - 1, "="))) {
      refuse(i, fmt::format("MSL has no '{}'", word));
    }
    if (word == "std" && tokens_.is(i + 1, "::") && !declares_namespace_std()) {
      refuse(i, "MSL has no C++ standard library: its own is in namespace 'metal'");
    }
  }

  bool declares_namespace_std() const {
    return std::ranges::any_of(source_.declarations,
                               [](const Declaration& each) { return std::ranges::count(each.scope, "std") > 0; });
  }

  void check_lambda(std::size_t i) {
    if (!tokens_.is(i, "[") || tokens_.is_attribute(i) || !tokens_.is(tokens_.next(i), {"(", "{"})) return;
    const bool follows_operand =
        tokens_.closes(i - 1) || (tokens_.is_word(i - 1) && !msl::introduces_expression(tokens_[i - 1].text));
    if (!follows_operand) refuse(i, "lambdas need Metal 3.2, and the language is 3.1: use a function or a struct");
  }

  void check_base_class(std::size_t i) {
    if (!tokens_.is(i, {"struct", "class"}) || tokens_.is(i - 1, "enum") || !tokens_.is_word(i + 1)) return;
    std::size_t after = tokens_.is(i + 2, "<") ? tokens_.next(i + 2) : i + 2;
    if (tokens_.is(after, "final")) ++after;
    if (tokens_.is(after, ":")) refuse(after, "MSL has no derived classes: make the base a member");
  }

  /// Remembers the aliases that bring an address space with them.
  void note_alias(std::size_t i) {
    const bool is_using = tokens_.is(i, "using") && tokens_.is(i + 2, "=");
    if (!is_using && !tokens_.is(i, "typedef")) return;
    const Range alias = {i, tokens_.find({i, tokens_.size()}, {";"})};
    if (!may_name_space(alias)) return;
    aliases_with_space_.insert(is_using ? tokens_[i + 1].text : msl::parse_declarator(tokens_, alias).name);
  }

  bool may_name_space(Range type) const {
    for (std::size_t i = type.begin; i < type.end; i = tokens_.next(i)) {
      const std::string& word = tokens_[i].text;
      if (msl::is_address_space(word) || aliases_with_space_.contains(word) ||
          tokens_.is(i, {"auto", "decltype", "ray_data", "object_data", "threadgroup_imageblock"})) {
        return true;
      }
    }
    return false;
  }

  void check_pointers(const DeclaredName& declared) {
    const std::size_t at = tokens_.find(declared.type, {"*", "&", "&&"});
    const bool to_array = declared.place == Place::Parameter && tokens_.is(declared.name, "(") &&
                          tokens_.is(declared.name + 1, {"*", "&"}) && tokens_.is(tokens_.next(declared.name), "[");
    if ((at == declared.type.end && !to_array) || may_name_space({declared.type.begin, at})) return;
    const bool is_pointer = tokens_.is(at == declared.type.end ? at + 1 : at, "*");
    refuse(at, fmt::format("a {} needs an address space: device, constant, threadgroup or thread",
                           is_pointer ? "pointer" : "reference"));
  }

  void check_storage(const DeclaredName& declared) {
    if (declared.place == Place::Parameter || declared.place == Place::Cast) return;
    const std::string& name = tokens_[declared.name].text;
    const auto has = [&](std::string_view word) { return tokens_.find(declared.type, {word}) != declared.type.end; };
    const auto space = own_address_space(tokens_, declared);
    const std::string_view where = space ? std::string_view(tokens_[*space].text) : "";

    if (declared.place == Place::Program || declared.place == Place::Member) {
      const bool is_function = name == "operator" || tokens_.is(declared.name + 1, "(");
      const bool is_field = declared.place == Place::Member && !has("static");
      const bool is_aliased = !space && !has("*") && !has("auto") && may_name_space(declared.type);
      if (is_function || is_field || is_aliased || where == "constant" || has("sampler") || has("&")) return;
      refuse(declared.name,
             fmt::format("'{}' is outside any function, so it must be in the 'constant' address space", name));
    } else if (where == "threadgroup") {
      if (declared.place == Place::Kernel) return;
      refuse(declared.name,
             fmt::format("threadgroup variable '{}' must be declared in a kernel: pass a pointer to it", name));
    } else if (where == "device" || (where == "constant" && !has("static"))) {
      refuse(declared.name, fmt::format("local variable '{}' cannot be in the '{}' address space", name, where));
    } else if (has("static") && !has("constexpr") && where != "constant" && !tokens_.is(declared.name + 1, "(")) {
      refuse(declared.name, fmt::format("'{}' is inside a function, so it cannot be 'static'", name));
    }
  }

  void check_function_constants() {
    constexpr std::int64_t max_index = 65535;
    const msl::TypeResolver resolver(tokens_, source_.declarations);
    std::map<std::int64_t, std::string> names;
    for (const Declaration& declaration : source_.declarations) {
      const auto attribute = msl::find_attribute(tokens_, declaration.tokens, "function_constant");
      if (declaration.kind != Declaration::Kind::Variable || !attribute) continue;
      const msl::Declarator& constant = declaration.declarators.front();
      if (!constant.initializer.empty()) refuse(attribute->token, "a function constant cannot have an initialiser");
      const auto index = resolver.evaluate(attribute->arguments, {.scope = declaration.scope});
      if (!index) {
        findings_.push_back({attribute->token, fmt::format("cannot work out the index of '{}'", constant.name),
                             StrictFinding::Kind::Unchecked});
      } else if (*index < 0 || *index > max_index) {
        refuse(attribute->token, fmt::format("function constant index {} is not between 0 and {}", *index, max_index));
      } else if (const auto [other, is_new] = names.emplace(*index, constant.name); !is_new) {
        refuse(attribute->token, fmt::format("function constants '{}' and '{}' both have index {}", other->second,
                                             constant.name, *index));
      }
    }
  }

  void check_kernel_names() {
    std::set<std::pair<std::vector<std::string>, std::string>> names;
    for (const Declaration& declaration : source_.declarations) {
      std::string name = host_name(tokens_, declaration);
      const bool is_plain =
          name.empty() && declaration.is_kernel && declaration.body && !declaration.template_parameters;
      if (is_plain) name = declaration.name;
      if (name.empty() || names.emplace(is_plain ? declaration.scope : std::vector<std::string>(), name).second)
        continue;
      refuse(declaration.name_token, fmt::format("there is already a kernel named '{}'", name));
    }
  }

  /// A pragma gives code the freedoms of Apple's own headers.
  void excuse_internals() {
    std::size_t start = tokens_.size();
    for (std::size_t i = 0; i <= tokens_.size(); ++i) {
      const std::string& text = tokens_[i].text;
      const bool is_switch = tokens_[i].kind == msl::Token::Kind::Pragma && text.find("internals") != std::string::npos;
      if (is_switch && text.find("enable") != std::string::npos) {
        start = std::min(start, i);
      } else if (is_switch || i == tokens_.size()) {
        std::erase_if(findings_, [&](const Finding& finding) { return finding.token > start && finding.token < i; });
        start = tokens_.size();
      }
    }
  }

  const Source& source_;
  const Tokens& tokens_;
  std::vector<Finding> findings_;
  std::set<std::string> aliases_with_space_;
};

}  // namespace

std::vector<Finding> lint(const Source& source) {
  return Linter(source).run();
}

}  // namespace anymetal::strict
