#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "anymetal/strict.h"
#include "msl/declarations.h"
#include "msl/tokens.h"

namespace anymetal::strict {

using msl::Declaration;
using msl::Range;
using msl::Tokens;

/// A variable, field, parameter or function, or the type in a cast: whatever can have an address space.
struct DeclaredName {
  enum class Place : std::uint8_t { Program, Member, Kernel, Function, Parameter, Cast };

  Place place = Place::Program;
  Range type;
  std::size_t name = 0;  ///< The token after the type, which is no word if there is no name.
  std::size_t end = 0;   ///< Of a statement, its semicolon.
};

/// What all the steps of the check read.
struct Source {
  Tokens tokens;
  std::vector<Declaration> declarations;
  std::vector<const Declaration*> kernels;  ///< The definitions, templates included.
  std::vector<DeclaredName> names;
  bool includes_library = false;
};

struct Finding {
  std::size_t token = 0;
  std::string reason;
  StrictFinding::Kind kind = StrictFinding::Kind::Error;
  std::string kernel;  ///< The instantiation in which it arose, if any.
};

}  // namespace anymetal::strict
