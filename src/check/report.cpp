// Findings as text and as JSON.
#include <fmt/core.h>

#include <algorithm>

#include "anymetal/check.h"
#include "support/json_text.h"

namespace anymetal {
namespace {

std::string triple(const std::array<std::uint32_t, 3>& xyz) {
  return fmt::format("{}, {}, {}", xyz[0], xyz[1], xyz[2]);
}

std::string site_text(const Finding::Site& site) {
  std::string text = "\n  " + site.action;
  if (const auto& thread = site.thread) {
    text += fmt::format(" by thread ({}), number {} of group ({})", triple(thread->position), thread->index,
                        triple(thread->group));
  }
  for (const Finding::Line& line : site.lines) {
    text +=
        fmt::format("\n    {}{}:{} | {}", &line == site.lines.data() ? "" : "from ", line.file, line.line, line.text);
  }
  return text;
}

std::string message_for(const std::vector<Finding>& findings) {
  constexpr std::size_t most_shown = 20;
  std::string message;
  for (const Finding& finding : std::span(findings).first(std::min(findings.size(), most_shown))) {
    message += (message.empty() ? "" : "\n\n") + finding.text();
  }
  if (findings.size() > most_shown) message += fmt::format("\n\nand {} more findings", findings.size() - most_shown);
  return message;
}

template <class Items, class Write>
std::string json_array(const Items& items, const Write& write) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + write(item);
  return "[" + text + "]";
}

std::string line_json(const Finding::Line& line) {
  return fmt::format(R"({{"file": {}, "line": {}, "text": {}}})", json_string(line.file), line.line,
                     json_string(line.text));
}

std::string site_json(const Finding::Site& site) {
  const auto& thread = site.thread;
  return fmt::format(R"({{"action": {}, "lines": {}, "thread": {}}})", json_string(site.action),
                     json_array(site.lines, line_json),
                     thread ? fmt::format(R"({{"position": [{}], "group": [{}], "index": {}}})",
                                          triple(thread->position), triple(thread->group), thread->index)
                            : "null");
}

std::string finding_json(const Finding& finding) {
  const auto name_or_null = [](const std::string& name) { return name.empty() ? "null" : json_string(name); };
  return fmt::format(R"({{"kind": "{}", "is_warning": {}, "summary": {}, "kernel": {}, "argument": {}, "offset": {}, )"
                     R"("sites": {}, "count": {}, "can_be_suppressed": {}, "text": {}}})",
                     name_of(finding.kind), finding.is_warning(), json_string(finding.summary),
                     name_or_null(finding.kernel), name_or_null(finding.argument),
                     finding.offset ? std::to_string(*finding.offset) : "null", json_array(finding.sites, site_json),
                     finding.count, finding.can_be_suppressed, json_string(finding.text()));
}

}  // namespace

std::string Finding::text() const {
  std::string report;
  if (!sites.empty() && !sites.back().lines.empty()) {
    report = fmt::format("{}:{}: ", sites.back().lines.front().file, sites.back().lines.front().line);
  }
  if (is_warning()) report += "warning: ";
  if (!kernel.empty()) report += fmt::format("kernel '{}': ", kernel);
  report += summary;
  for (const Site& site : sites) report += site_text(site);
  if (count > 1) report += fmt::format("\n  seen {} times", count);
  return report;
}

std::string to_json(std::span<const Finding> findings) {
  return json_array(findings, finding_json);
}

CheckError::CheckError(std::vector<Finding> findings)
    : Error(message_for(findings)), findings_(std::make_shared<const std::vector<Finding>>(std::move(findings))) {}

}  // namespace anymetal
