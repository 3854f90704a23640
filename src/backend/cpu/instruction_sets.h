#pragma once

#include <string>
#include <string_view>
#include <vector>

// What CPU code in a bundle may assume. There are only a few standard levels, and not the compiler's `native`, because
// only for those is it known exactly which features to check before running the code.
namespace anymetal::cpu {

struct InstructionSet {
  std::string name;  ///< What `-march` takes.
  std::vector<std::string> features;
};

/// Such as "x86_64-linux".
std::string host_platform();

/// What a target stands for, or nothing if it is not the CPU's. "cpu" is a set that every CPU of this platform has, and
/// one that is fast on most. Throws ArgumentError for an unknown "cpu:NAME".
std::vector<InstructionSet> instruction_sets_for(std::string_view target);

/// Whether the processor has it and the system allows it. False for a name that is not known here.
bool host_has_feature(std::string_view name);

}  // namespace anymetal::cpu
