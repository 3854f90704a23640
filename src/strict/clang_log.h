#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anymetal::strict {

struct Remark {
  std::optional<std::size_t> token;  ///< Nothing if it is about the prelude.
  std::string text;

  bool has(std::string_view part) const { return text.find(part) != std::string::npos; }
};

struct Diagnostic {
  bool is_error = false;
  Remark main;
  std::vector<Remark> notes;

  bool has_note(std::string_view part) const;
};

std::vector<Diagnostic> parse_clang_log(std::string_view log);

/// Gives the types in one of clang's messages their names in MSL.
std::string in_msl_terms(std::string text);

}  // namespace anymetal::strict
