#include "check/suppressions.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "check/findings.h"
#include "support/fail.h"
#include "support/settings.h"

namespace anymetal::check {
namespace {

bool is_at(const Finding& finding, const std::string& pattern) {
  const auto matches = [&](const std::string& name) {
    return name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  if (matches(finding.kernel)) return true;
  for (const Finding::Site& site : finding.sites) {
    for (const Finding::Line& line : site.lines) {
      for (const std::string& file : {line.file, std::filesystem::path(line.file).filename().string()}) {
        if (matches(file) || matches(fmt::format("{}:{}", file, line.line))) return true;
      }
    }
  }
  return false;
}

}  // namespace

Suppressions::Suppressions(std::span<const std::string> rules) {
  for (const std::string& text : rules) {
    const std::size_t colon = text.find(':');
    const std::string kind = text.substr(0, colon);
    Rule rule{.place = colon == std::string::npos ? "*" : text.substr(colon + 1)};
    if (rule.place.empty()) fail<ArgumentError>("the suppression '{}' names no kernel or line after its colon", text);
    if (kind != "*") {
      rule.kind = static_cast<Finding::Kind>(
          settings::index_of(kind, kind_names, fmt::format("the kind in the suppression '{}'", text)));
    }
    rules_.push_back(std::move(rule));
  }
}

bool Suppressions::covers(const Finding& finding) const {
  return finding.can_be_suppressed && std::ranges::any_of(rules_, [&](const Rule& rule) {
           return rule.kind.value_or(finding.kind) == finding.kind && is_at(finding, rule.place);
         });
}

void Suppressions::raise(Finding finding) const {
  if (!covers(finding)) throw CheckError({std::move(finding)});
}

}  // namespace anymetal::check
