#include "strict/clang_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <sstream>

#include "msl/vocabulary.h"
#include "strict/clang.h"
#include "strict/declared_names.h"
#include "strict/opencl.h"

namespace anymetal::strict {
namespace {

using Kind = StrictFinding::Kind;
constexpr std::size_t npos = std::string_view::npos;

struct Remark {
  std::optional<std::size_t> token;  ///< Nothing if it is about the prelude.
  std::string text;
};

struct Diagnostic {
  bool is_error = false;
  Remark main;
  std::vector<Remark> notes;
};

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != npos;
}

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

std::vector<Diagnostic> parse(std::string_view log) {
  std::vector<Diagnostic> diagnostics;
  std::istringstream lines{std::string(log)};
  for (std::string line; std::getline(lines, line);) {
    const std::size_t label = std::min({line.find(": error: "), line.find(": fatal error: "), line.find(": warning: "),
                                        line.find(": note: ")});
    if (label == npos) continue;
    Remark remark{.text = line.substr(line.find(": ", label + 2) + 2)};
    if (line.starts_with(token_file)) {
      std::size_t number = 1;
      std::from_chars(line.data() + token_file.size() + 1, line.data() + label, number);
      remark.token = number - 1;
    }
    const char severity = line[label + 2];
    if (severity != 'n') {
      diagnostics.push_back({severity != 'w', std::move(remark)});
    } else if (!diagnostics.empty()) {
      diagnostics.back().notes.push_back(std::move(remark));
    }
  }
  return diagnostics;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

std::string in_msl_terms(std::string text) {
  for (std::size_t at = text.find(" (aka '"); at != npos; at = text.find(" (aka '")) {
    const std::size_t end = text.find("')", at);
    if (end == npos) break;
    text.erase(at, end + 2 - at);
  }
  const std::initializer_list<std::pair<std::string_view, std::string_view>> terms = {
      {"*__private", "*"},
      {"&__private", "&"},
      {"__private", "thread"},
      {"const __global", "constant"},
      {"__global", "constant"},
      {"__local", "device"},
      {"__attribute__((address_space(3)))", "threadgroup"},
      {"__msl_threadgroup", "threadgroup"},
      {"__generic ", ""},
      {"__bf16", "bfloat"},
      {"__msl::", ""},
      {name_prefix, ""},
      {"vector<", "vec<"},
      {", false>", ">"},
      {", true>", ", packed>"},
      {" in OpenCL", ""}};
  for (const auto& [from, to] : terms) replace_all(text, from, to);
  return text;
}

/// Whether the prelude's namespace `metal` has this name. Its macros build some names from parts.
bool is_library_name(const std::string& name) {
  if (msl::is_simdgroup_function(name) || name.starts_with("atomic_fetch_")) return true;
  if (name.ends_with("_t") || name.ends_with("_v")) return is_library_name(name.substr(0, name.size() - 2));
  if (name.size() < 3) return false;
  return std::ranges::any_of(prelude(), [&](const EmbeddedFile& header) {
    const std::string_view text = header.text;
    for (std::size_t at = text.find(name, 1); at != npos; at = text.find(name, at + 1)) {
      const std::string_view before = text.substr(0, at);
      const std::string_view after = text.substr(at + name.size());
      if (is_word_character(before.back()) || is_word_character(after.front())) continue;
      if (after.starts_with('(') || after.starts_with(" {") || before.ends_with("using ") ||
          before.ends_with("PREDICATE(") || before.ends_with("RELATION(") || before.ends_with("TRANSFORM(")) {
        return true;
      }
    }
    return false;
  });
}

class Judge {
 public:
  explicit Judge(const Source& source) : source_(source), tokens_(source.tokens) {}

  std::optional<Finding> judge(const Diagnostic& diagnostic) const {
    const std::string& text = diagnostic.main.text;
    std::optional<std::size_t> token = diagnostic.main.token;
    for (const Remark& note : diagnostic.notes) token = token ? token : note.token;
    Finding finding{token.value_or(0), in_msl_terms(text), Kind::Error, kernel_of(diagnostic)};

    if (!diagnostic.is_error) {
      if (!text.starts_with("implicit conversion loses") || !has(text, "__bf16") || !diagnostic.main.token) {
        return std::nullopt;
      }
      finding.reason = "a float does not convert to bfloat implicitly, and math functions return float: write bfloat(...)";
    } else if (const std::size_t rule = text.find(rule_prefix); rule != npos) {
      finding.reason = text.substr(rule + rule_prefix.size());
    } else if (is_harmless(text, finding.token)) {
      return std::nullopt;
    } else if (is_about_unknown_name(text)) {
      judge_unknown_name(text, finding);
    } else if (!token || is_limit_of_model(diagnostic)) {
      finding.kind = Kind::Unchecked;
      finding.reason = "the check cannot follow this code: " + finding.reason;
    } else {
      explain(diagnostic, finding);
    }
    return finding;
  }

 private:
  /// Errors that follow from another, or that only clang's dialect has.
  bool is_harmless(std::string_view text, std::size_t token) const {
    const bool is_cast_of_halves = has(text, "cast from") && has(text, "__bf16") && has(text, "half");
    const bool is_short_list = text.starts_with("too few components") &&
                               (tokens_.is(token, "{") || tokens_.is(token + 1, "{") || tokens_.is(token + 2, "{"));
    return is_cast_of_halves || is_short_list || text.starts_with("cannot find suitable");
  }

  static bool is_about_unknown_name(std::string_view text) {
    return text.starts_with("use of undeclared identifier") || text.starts_with("unknown type name") ||
           text.starts_with("no template named") ||
           (text.starts_with("no ") && has(text, " named '") && has(text, " in namespace 'metal"));
  }

  void judge_unknown_name(const std::string& text, Finding& finding) const {
    const std::size_t quote = text.find('\'') + 1;
    const std::string name = in_msl_terms(text.substr(quote, text.find('\'', quote) - quote));
    const bool is_qualified = has(text, " in namespace ");
    const bool is_known = is_library_name(name);
    if (!source_.includes_library && (is_known || is_qualified)) {
      finding.reason = fmt::format("'{}' needs #include <metal_stdlib>", name);
    } else if (is_known && !is_qualified && !uses_namespace_before(finding.token)) {
      finding.reason = fmt::format("'{0}' is in namespace 'metal': write metal::{0}, or 'using namespace metal;'", name);
    } else if (name.starts_with('_') || (source_.includes_library && could_be_in_library(name, finding.token, text))) {
      finding.kind = Kind::Unchecked;
      finding.reason = fmt::format("'{}' is not declared here, and the check does not know whether Apple's library has it", name);
    }
  }

  bool uses_namespace_before(std::size_t token) const {
    return std::ranges::any_of(source_.declarations, [&](const Declaration& each) {
      return each.head < token && each.scope.empty() && tokens_.spell(each.tokens) == "using namespace metal;";
    });
  }

  /// The library has functions, types, macros and enumerators, but nothing that looks like a plain variable.
  bool could_be_in_library(const std::string& name, std::size_t token, std::string_view text) const {
    const bool is_macro = name.size() > 2 && std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
    return !text.starts_with("use of undeclared") || tokens_.is(token + 1, {"(", "<", "::", "{"}) || is_macro ||
           name.starts_with("memory_order") || name.starts_with("thread_scope");
  }

  static bool is_limit_of_model(const Diagnostic& diagnostic) {
    const std::string& text = diagnostic.main.text;
    // Only what MSL cannot express, or what the rewriting had no address space for, is generic.
    if (has(text, "__generic") || has(text, "OpenCL")) return true;
    if (text.starts_with("no member named") && (has(text, "'metal::") || has(text, "'simdgroup_matrix"))) return true;
    return std::ranges::any_of(diagnostic.notes, [](const Remark& note) {
      return has(note.text, "address space '__generic'") || has(note.text, "in generic address space") ||
             (note.text == "declared here" && !note.token);
    });
  }

  void explain(const Diagnostic& diagnostic, Finding& finding) const {
    const std::string& text = diagnostic.main.text;
    const auto noted = [&](std::string_view part) {
      return std::ranges::any_of(diagnostic.notes, [&](const Remark& note) { return has(note.text, part); });
    };
    const bool is_write = has(text, "'__set_") || has(text, "assign") || has(text, "overloaded '");
    if (is_write && (has(text, "type 'const __global") || noted("'this' argument has type 'const __global")) &&
        !has(text, "incompatible type")) {
      finding.reason = "memory in the 'constant' address space cannot be written";
    } else if (has(text, "'__set_")) {
      finding.reason = "a component of a const vector cannot be assigned";
    } else if (has(text, "is ambiguous") && text.starts_with("call to") && is_library_name(tokens_[finding.token].text)) {
      finding.reason += ": give the arguments one type that it has an overload for";
    } else if (text.starts_with("cannot initialize object parameter")) {
      finding.reason += ": a member function serves one address space, by default 'thread'";
    } else if (spaces_in(finding.reason) > 1 && has(text, "*")) {
      finding.reason += ": pointers do not convert between address spaces";
    } else if (text.starts_with("no matching") && noted("address space")) {
      finding.reason += ": an argument is in the wrong address space";
    } else if (finding.reason.find("vec<") != finding.reason.rfind("vec<") || text.starts_with("no viable conversion")) {
      if (has(text, "vector<")) finding.reason += ": vectors do not convert implicitly";
    }
  }

  static int spaces_in(std::string_view reason) {
    return has(reason, "device ") + has(reason, "constant ") + has(reason, "threadgroup ") + has(reason, "thread ");
  }

  /// The last note of a template's backtrace is where it was asked for.
  std::string kernel_of(const Diagnostic& diagnostic) const {
    std::optional<std::size_t> origin;
    for (const Remark& note : diagnostic.notes) {
      if (note.text.ends_with("requested here")) origin = note.token;
    }
    if (!origin) return "";
    const auto found = std::ranges::upper_bound(source_.declarations, *origin, {},
                                                [](const Declaration& each) { return each.tokens.end; });
    return found == source_.declarations.end() ? "" : host_name(tokens_, *found);
  }

  const Source& source_;
  const Tokens& tokens_;
};

}  // namespace

std::vector<Finding> read_clang_log(const Source& source, std::string_view log) {
  const Judge judge(source);
  std::vector<Finding> findings;
  for (const Diagnostic& diagnostic : parse(log)) {
    if (auto finding = judge.judge(diagnostic)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace anymetal::strict
