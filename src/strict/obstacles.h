#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "strict/clang_log.h"
#include "strict/source.h"

namespace anymetal::strict {

/// Where clang has refused what MSL allows. Such code has another form, which clang accepts but checks less.
struct Obstacles {
  std::set<std::size_t> operators;  ///< The tokens of `?`, and of `+=` and the like.
  std::set<std::string> functions;  ///< Those that were given a temporary for a `const thread` reference.

  bool operator==(const Obstacles&) const = default;
};

/// `known`, with what the diagnostics add to it.
Obstacles find_obstacles(const Source& source, const std::vector<Diagnostic>& diagnostics, Obstacles known);

/// Changes `text`, which has the OpenCL for each token, to go around them.
void avoid_obstacles(const Source& source, const Obstacles& obstacles, std::vector<std::string>& text);

}  // namespace anymetal::strict
