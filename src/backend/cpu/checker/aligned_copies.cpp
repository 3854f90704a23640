#include "backend/cpu/checker/aligned_copies.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

namespace anymetal::cpu {

std::string check_alignment_of_copies(std::string_view llvm_code) {
  // Such as "ptr align 16 %7". A pointer was "i8*" before LLVM 15.
  static const std::regex operand(R"((ptr|i8\*)(?: [a-z]+)* align (\d+) (%[-\w.$]+))");
  std::string checked;
  while (!llvm_code.empty()) {
    const std::string_view line = llvm_code.substr(0, llvm_code.find('\n'));
    llvm_code.remove_prefix(std::min(line.size() + 1, llvm_code.size()));
    // A copy with no line is the compiler's own. A call with none would make LLVM drop the lines of the whole module.
    const std::string_view location = line.substr(std::min(line.find(", !dbg "), line.size()));
    if (line.starts_with("  call void @llvm.mem") && !location.empty()) {
      for (std::cregex_iterator each(line.data(), line.data() + line.size(), operand), end; each != end; ++each) {
        checked += fmt::format("  call void @anymetal_check_alignment({} {}, i64 {}){}\n", each->str(1), each->str(3),
                               each->str(2), location.substr(0, location.find(',', 1)));
      }
    }
    checked.append(line).push_back('\n');
  }
  return checked;
}

}  // namespace anymetal::cpu
