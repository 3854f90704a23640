#include "strict/obstacles.h"

namespace anymetal::strict {
namespace {

template <class Visit>
void for_each_function(const std::vector<Declaration>& declarations, const Visit& visit) {
  for (const Declaration& each : declarations) {
    if (each.parameters) visit(each);
    for_each_function(each.members, visit);
  }
}

/// Two objects of one class have no common type if their address spaces differ. Copies of them have no space.
void copy_arms(const Tokens& tokens, std::size_t question, std::vector<std::string>& text) {
  int depth = 0;
  for (std::size_t i = question; i < tokens.size(); i = tokens.next(i)) {
    depth += static_cast<int>(tokens.is(i, "?")) - static_cast<int>(tokens.is(i, ":"));
    if (i == question || depth == 0) text[i] += " __msl::copy_of() =";
    if (depth == 0) return;
  }
}

/// A temporary has no address space, so only a generic reference binds to it.
void accept_temporaries(const Tokens& tokens, Range parameters, std::vector<std::string>& text) {
  for (const Range parameter : tokens.split(parameters)) {
    const Range type = {parameter.begin, tokens.find(parameter, {"*", "&", "&&"})};
    const bool binds_temporary =
        tokens.is(type.end, "&&") || (tokens.is(type.end, "&") && tokens.find(type, {"const"}) != type.end);
    if (const std::size_t space = tokens.find(type, {"thread"}); binds_temporary && space != type.end) {
      text[space].clear();
    }
  }
}

}  // namespace

Obstacles find_obstacles(const Source& source, const std::vector<Diagnostic>& diagnostics, Obstacles known) {
  for (const Diagnostic& diagnostic : diagnostics) {
    const Remark& main = diagnostic.main;
    if (main.token && (main.has("incompatible operand types") || main.has("<pseudo-object type>"))) {
      known.operators.insert(*main.token);
    }
    for (const Remark& note : diagnostic.notes) {
      const bool is_about_temporary = note.has("reference in default address space") ||
                                      (main.has("cannot bind to a temporary") && note.has("passing argument"));
      if (!note.token || !is_about_temporary) continue;
      for_each_function(source.declarations, [&](const Declaration& function) {
        if (function.head <= *note.token && *note.token <= function.parameters->end) {
          known.functions.insert(function.name);
        }
      });
    }
  }
  return known;
}

void avoid_obstacles(const Source& source, const Obstacles& obstacles, std::vector<std::string>& text) {
  for (const std::size_t token : obstacles.operators) {
    // In a template, clang cannot update a property such as `v.x`, but it can assign one.
    if (source.tokens.is_assignment(token)) text[token] = "=";
    if (source.tokens.is(token, "?")) copy_arms(source.tokens, token, text);
  }
  for_each_function(source.declarations, [&](const Declaration& function) {
    if (obstacles.functions.contains(function.name)) accept_temporaries(source.tokens, *function.parameters, text);
  });
}

}  // namespace anymetal::strict
