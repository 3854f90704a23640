#pragma once

#include <set>
#include <string>

#include "anymetal/anymetal.h"

namespace anymetal::testing {

// Between them these reach every built-in kernel that the device would run.
void call_llama_ops(const Device& device);
void call_general_ops(const Device& device);

/// The kernels in the library's .metal files, and "formula" for the generated ones.
std::set<std::string> built_in_msl_kernels();

}  // namespace anymetal::testing
