#include "msl/lock_step.h"

#include <set>

#include "msl/call_graph.h"
#include "msl/statements.h"

namespace anymetal::msl {
namespace {

using VariableNames = std::set<std::string_view>;

/// The threadgroup variables and pointers of a function, and the words of their types.
VariableNames threadgroup_names(const Tokens& tokens, Range function) {
  VariableNames names;
  for (std::size_t i = function.begin; i < function.end; ++i) {
    if (!tokens.is(i, "threadgroup")) continue;
    for (std::size_t word = i + 1; tokens.is_word(word) || tokens.is(word, {"*", "&", "::", "<"});) {
      if (tokens.is_word(word)) names.insert(tokens[word].text);
      word = tokens.next(word);
    }
  }
  return names;
}

/// Whether the variable at `i`, or a part of it, is assigned.
bool is_assigned(const Tokens& tokens, std::size_t i) {
  std::size_t after = i + 1;
  while (tokens.is(after, {"[", ".", "->"})) after = tokens.is(after, "[") ? tokens.next(after) : after + 2;
  return tokens.is_assignment(after);
}

bool assigns_any(const Tokens& tokens, Range range, const VariableNames& names) {
  for (std::size_t i = range.begin; i < range.end; ++i) {
    if (names.contains(tokens[i].text) && is_assigned(tokens, i)) return true;
  }
  return false;
}

/// Keeps `read` up to date with the token at `i`: the variables that were read since the last barrier.
void note_read(const Tokens& tokens, std::size_t i, const VariableNames& shared, VariableNames& read) {
  if (tokens.is(i, {"threadgroup_barrier", "simdgroup_barrier"})) read.clear();
  const bool is_declared = tokens.is_word(i - 1) && !tokens.is(i - 1, "return");
  if (shared.contains(tokens[i].text) && !is_declared && !is_assigned(tokens, i)) read.insert(tokens[i].text);
}

}  // namespace

void mark_overwrites(const Tokens& tokens, std::span<const Selected> selection, Rewriter& rewriter) {
  const Statements statements(tokens);
  for (const Declaration* function : defined_functions(selection)) {
    const VariableNames shared = threadgroup_names(tokens, function->tokens);
    if (shared.empty()) continue;
    const Range body = *function->body;
    VariableNames read;
    for (std::size_t i = body.begin; i < body.end; ++i) {
      note_read(tokens, i, shared, read);
      if (tokens.is(i, {"for", "while", "do"})) {
        // An iteration also follows the end of the one before it.
        VariableNames carried;
        for (std::size_t j = i, end = statements.first_of({i, body.end}).end; j < end; ++j) {
          note_read(tokens, j, shared, carried);
        }
        read.merge(carried);
      }
      if (!tokens.is(i, "if") || read.empty()) continue;
      const Range statement = statements.first_of({i, body.end});
      if (assigns_any(tokens, statement, read)) rewriter.wrap(statement, "{ ::anymetal::lanes::catch_up(); ", " }");
    }
  }
}

}  // namespace anymetal::msl
