#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "anymetal/value.h"

namespace anymetal {

/// The value of one function constant, by name or by index.
struct Constant {
  Constant(std::string name, Value constant) : key(std::move(name)), value(std::move(constant)) {}
  template <std::integral Index>
  Constant(Index index, Value constant) : key(static_cast<std::int64_t>(index)), value(std::move(constant)) {}

  std::variant<std::string, std::int64_t> key;
  Value value;
};

using Constants = std::vector<Constant>;

/// A kernel with its function constants: what one pipeline is made from.
struct Specialization {
  std::string kernel;
  Constants constants = {};
};

}  // namespace anymetal
