#pragma once

#include <string>
#include <string_view>

namespace anymetal::cpu {

/// clang turns the copy of a vector or a struct into one of plain bytes, and none of its sanitizers looks at the
/// alignment that the type promised. This adds a call that does before each, to LLVM's code as text.
std::string check_alignment_of_copies(std::string_view llvm_code);

}  // namespace anymetal::cpu
