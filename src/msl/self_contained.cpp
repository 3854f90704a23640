#include "msl/self_contained.h"

#include <algorithm>

#include "support/fail.h"

namespace anymetal::msl {
namespace {

constexpr std::size_t npos = std::string_view::npos;

std::string line_directive(std::size_t line, std::string_view file) {
  std::string text = fmt::format("#line {} \"", line);
  for (const char c : file) {
    if (c == '"' || c == '\\') text += '\\';
    text += c == '\n' || c == '\r' ? ' ' : c;
  }
  return text + "\"\n";
}

/// Neither a line break nor a final backslash in the value may reach the text that follows.
std::string define_directive(std::string_view name, std::string value) {
  std::ranges::replace_if(value, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return fmt::format("#define {} {}\n\n", name, value);
}

/// With "\n" for every line ending, and no byte-order mark, which is allowed only at the start of a text.
std::string normalized(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") result += text[i] == '\r' ? '\n' : text[i];
  }
  return result;
}

/// Where the directive that starts at `at` ends, after its continuation lines and comments.
std::size_t end_of_directive(std::string_view text, std::size_t at) {
  bool in_line_comment = false;
  while (at < text.size() && text[at] != '\n') {
    const std::string_view next = text.substr(at, 2);
    in_line_comment = in_line_comment || next == "//";
    if (!in_line_comment && next == "/*") {
      at = std::min(text.find("*/", at + 2), text.size() - 2) + 2;
    } else if (!in_line_comment && (text[at] == '"' || text[at] == '<')) {
      at = std::min(text.find_first_of("\">\n", at + 1), text.size());
      if (at < text.size() && text[at] != '\n') ++at;
    } else {
      at += next == "\\\n" ? 2 : 1;
    }
  }
  return at;
}

void append_file(std::string& out, std::span<const SourceFile> files, std::uint32_t file,
                 std::span<const Inclusion> inclusions) {
  const std::string text = normalized(files[file].text);
  out += line_directive(1, files[file].name);
  std::size_t copied = 0;
  std::size_t line_start = 0;
  std::uint32_t line = 1;
  for (const Inclusion& inclusion : inclusions) {
    if (files[inclusion.file].name == standard_header_file) continue;
    for (; line < inclusion.line && line_start < text.size(); ++line) {
      line_start = std::min(text.find('\n', line_start), text.size()) + 1;
    }
    const std::size_t name = text.find("include", line_start);
    const std::size_t begin = name == npos ? npos : text.rfind('#', name);
    if (begin == npos || begin < std::max(line_start, copied)) {
      fail<CompileError>("{}:{}: error: Apple's compiler cannot be given this include; write it as a plain #include",
                         files[inclusion.shown_file].name, inclusion.shown_line);
    }
    const std::size_t end = end_of_directive(text, name);
    out.append(text, copied, begin - copied) += '\n';
    if (inclusion.is_read) append_file(out, files, inclusion.file, inclusion.inclusions);
    const std::string_view before_end = std::string_view(text).substr(line_start, end - line_start);
    out += line_directive(inclusion.shown_line + std::ranges::count(before_end, '\n') + 1,
                          files[inclusion.shown_file].name);
    copied = std::min(end + 1, text.size());
  }
  // The second newline ends a last line that has a backslash.
  out.append(text, copied) += "\n\n";
}

/// The other compiler cannot see our files, so it would answer these questions differently.
std::string answer_probes(std::string_view text, const std::set<std::string>& found) {
  constexpr std::string_view probe = "__has_include";
  constexpr std::size_t longest_question = 4096;
  std::string answered;
  std::size_t copied = 0;
  for (std::size_t at = text.find(probe); at != npos && !found.empty();
       at = text.find(probe, std::max(at + 1, copied))) {
    const std::string_view rest = text.substr(at + probe.size(), longest_question);
    const std::size_t open = rest.find_first_not_of(" \t(");
    if (open == npos || (rest[open] != '"' && rest[open] != '<')) continue;
    const std::size_t close = rest.find(')', open);
    if (close == npos || rest.find('\n', open) < close) continue;
    const std::string_view name = rest.substr(open + 1, close - open - 1);
    if (!found.contains(std::string(name.substr(0, name.find_last_of("\">"))))) continue;
    answered.append(text.substr(copied, at - copied)) += '1';
    copied = at + probe.size() + close + 1;
  }
  return answered.append(text.substr(copied));
}

}  // namespace

std::string join_includes(std::span<const SourceFile> files, const Includes& includes,
                          const std::map<std::string, std::string>& defines) {
  std::string text;
  for (const auto& [name, value] : defines) text += define_directive(name, value);
  append_file(text, files, 0, includes.of_main_file);
  return answer_probes(text, includes.probed);
}

}  // namespace anymetal::msl
