#include "strict/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "strict/declared_names.h"
#include "strict/reasons.h"

namespace anymetal::strict {
namespace {

using Kind = StrictFinding::Kind;

bool is_about_unknown_name(const Remark& main) {
  return main.text.starts_with("use of undeclared identifier") || main.text.starts_with("unknown type name") ||
         main.text.starts_with("no template named") ||
         (main.text.starts_with("no ") && main.has(" named '") && main.has(" in namespace 'metal"));
}

/// Whether clang met something that MSL does not have. `threadgroup` members and pointers with no space are generic.
bool is_about_opencl(const Diagnostic& diagnostic) {
  const Remark& main = diagnostic.main;
  return main.has("__generic") || main.has("OpenCL") || main.has("__constant") || main.has("pseudo-object") ||
         diagnostic.has_note("address space '__generic'") || diagnostic.has_note("in generic address space") ||
         diagnostic.has_note("in default address space") || diagnostic.has_note("__constant");
}

/// Whether an error is one of C++ itself, in which neither the prelude nor an address space has a part.
bool is_plain_cpp(const Diagnostic& diagnostic) {
  const auto is_plain = [](const Remark& remark) {
    const std::initializer_list<std::string_view> signs = {"__", "metal::", "vector<", "matrix<", "address space"};
    return remark.token && std::ranges::none_of(signs, [&](std::string_view sign) { return remark.has(sign); });
  };
  // These name no type, so they do not show what lay behind them.
  const Remark& main = diagnostic.main;
  const bool is_opaque = main.has("overloaded function") || main.has("constant expression") ||
                         main.has("static assertion") || diagnostic.has_note("candidate template ignored");
  return !is_opaque && is_plain(main) && std::ranges::all_of(diagnostic.notes, is_plain);
}

class Judge {
 public:
  explicit Judge(const Source& source) : source_(source), tokens_(source.tokens) {}

  std::optional<Finding> judge(const Diagnostic& diagnostic) {
    std::optional<std::size_t> token = diagnostic.main.token;
    for (const Remark& note : diagnostic.notes) token = token ? token : note.token;
    const std::optional<std::string> rule = broken_rule(diagnostic);
    if ((!diagnostic.is_error && !rule) || is_harmless(diagnostic.main, token.value_or(0))) return std::nullopt;

    Finding finding{token.value_or(0), rule.value_or(in_msl_terms(diagnostic.main.text)), Kind::Error,
                    kernel_of(diagnostic)};
    if (is_about_unknown_name(diagnostic.main)) {
      judge_unknown_name(diagnostic.main, finding);
    } else if (!token || is_about_opencl(diagnostic) || lacks_type_ ||
               (!rule && (has_gap_ || !is_plain_cpp(diagnostic)))) {
      leave_unchecked(finding);
    }
    has_gap_ = has_gap_ || finding.kind == Kind::Unchecked || diagnostic.main.text.starts_with("expected ");
    return finding;
  }

 private:
  static void leave_unchecked(Finding& finding) {
    finding.kind = Kind::Unchecked;
    finding.reason = "the check cannot tell whether Apple's compiler would also say: " + finding.reason;
  }

  /// Errors that follow from another, or that only clang's dialect has.
  bool is_harmless(const Remark& main, std::size_t token) const {
    const bool is_cast_of_halves = main.has("cast from") && main.has("__bf16") && main.has("half");
    const bool is_short_list = main.text.starts_with("too few components") &&
                               (tokens_.is(token, "{") || tokens_.is(token + 1, "{") || tokens_.is(token + 2, "{"));
    return is_cast_of_halves || is_short_list || main.text.starts_with("cannot find suitable");
  }

  void judge_unknown_name(const Remark& main, Finding& finding) {
    const std::size_t quote = main.text.find('\'') + 1;
    const std::string name = in_msl_terms(main.text.substr(quote, main.text.find('\'', quote) - quote));
    const bool is_qualified = main.has(" in namespace ");
    const bool is_type = !main.has("identifier") && !main.has("member named");
    const bool is_known = is_library_name(name);
    if (!source_.includes_library && is_known) {
      finding.reason = fmt::format("'{}' needs #include <metal_stdlib>", name);
    } else if (is_known && !is_qualified && !uses_namespace_before(finding.token)) {
      finding.reason =
          fmt::format("'{0}' is in namespace 'metal': write metal::{0}, or 'using namespace metal;'", name);
    } else if (is_type || is_qualified || could_be_in_library(name, finding.token)) {
      finding.kind = Kind::Unchecked;
      finding.reason = fmt::format("'{}' is not declared here, and the check does not know whether Apple has it", name);
      lacks_type_ = lacks_type_ || is_type || tokens_.is(finding.token + 1, {"<", "::"});
    } else if (has_gap_) {
      leave_unchecked(finding);
    }
  }

  bool uses_namespace_before(std::size_t token) const {
    return std::ranges::any_of(source_.declarations, [&](const Declaration& each) {
      return each.head < token && each.scope.empty() && tokens_.spell(each.tokens) == "using namespace metal;";
    });
  }

  /// The library has functions, types, macros and enumerators, but nothing that looks like a plain variable.
  bool could_be_in_library(const std::string& name, std::size_t token) const {
    const bool is_macro = name.size() > 2 && std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
    const bool is_template_argument = tokens_.is(token - 1, "<") && tokens_.opens(token - 1);
    return tokens_.is(token + 1, {"(", "<", "::", "{"}) || is_macro || is_template_argument || name.starts_with('_') ||
           name.starts_with("memory_") || name.starts_with("thread_scope");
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
  bool has_gap_ = false;  ///< Clang has dropped some code, so a later error that breaks no rule may follow from that.
  bool lacks_type_ = false;  ///< Clang has put `int` for a type, so any later error may follow from that.
};

}  // namespace

std::vector<Finding> judge(const Source& source, const std::vector<Diagnostic>& diagnostics) {
  Judge judge(source);
  std::vector<Finding> findings;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (auto finding = judge.judge(diagnostic)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace anymetal::strict
