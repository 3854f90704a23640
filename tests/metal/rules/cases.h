#pragma once

#include <ostream>
#include <vector>

#include "metal/emulator/rule.h"

namespace anymetal::metal_emulator::rules {

/// Two uses of Metal that differ in one detail. One breaks `rule` once, and the other breaks nothing.
struct Case {
  Rule rule;
  const char* name;
  void (*scenario)(bool broken);
};

inline std::ostream& operator<<(std::ostream& out, const Case& each) {
  return out << each.name;
}

std::vector<Case> object_cases();
std::vector<Case> memory_cases();
std::vector<Case> blit_cases();
std::vector<Case> binding_cases();
std::vector<Case> grid_cases();
std::vector<Case> command_buffer_cases();

}  // namespace anymetal::metal_emulator::rules
