#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "strict/source.h"

namespace anymetal::strict {

/// A rule that depends on types or on template arguments, and so is left to clang to judge in each instantiation.
struct Assertion {
  std::size_t token = 0;  ///< Where a failure is reported.
  std::string condition;
  std::string reason;
};

/// The rules for a kernel's signature. They hold inside its body, once its unnamed parameters have been given
/// `parameter_name`. `spelling` has the OpenCL for each token.
std::vector<Assertion> kernel_assertions(const Tokens& tokens, const Declaration& kernel,
                                         const std::vector<std::string>& spelling);

std::string parameter_name(const msl::Declarator& parameter);

}  // namespace anymetal::strict
