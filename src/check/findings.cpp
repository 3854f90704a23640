#include "check/findings.h"

#include <algorithm>

namespace anymetal {

std::string_view name_of(Finding::Kind kind) {
  return check::kind_names.at(static_cast<std::size_t>(kind));
}

void check::fold(std::vector<Finding>& findings, Finding finding) {
  const auto is_same_place = [](const Finding::Site& a, const Finding::Site& b) {
    return a.action == b.action && a.lines == b.lines;
  };
  const auto known = std::ranges::find_if(findings, [&](const Finding& other) {
    return other.kind == finding.kind && other.kernel == finding.kernel && other.argument == finding.argument &&
           std::is_permutation(other.sites.begin(), other.sites.end(), finding.sites.begin(), finding.sites.end(),
                               is_same_place);
  });
  if (known == findings.end()) return findings.push_back(std::move(finding));
  known->count += finding.count;
  known->can_be_suppressed = known->can_be_suppressed && finding.can_be_suppressed;
}

}  // namespace anymetal
