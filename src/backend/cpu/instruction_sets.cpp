#include "backend/cpu/instruction_sets.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "support/fail.h"

#ifdef __APPLE__
#include <TargetConditionals.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace anymetal::cpu {
namespace {

#ifdef __x86_64__

constexpr std::string_view architecture = "x86_64";

enum class Register : std::uint8_t { Ebx = 1, Ecx = 2 };

struct Feature {
  std::string_view name;
  int level;  ///< Of the x86-64 psABI.
  unsigned leaf;
  Register answer;
  unsigned bit;
  unsigned saved_state = 0;  ///< The bits of XCR0 for the registers that the system must save.
};

constexpr unsigned extended = 0x80000001;
constexpr unsigned ymm = 0x06;
constexpr unsigned zmm = 0xe6;
constexpr Feature osxsave{"osxsave", 3, 1, Register::Ecx, 27};
constexpr auto features = std::to_array<Feature>({
    {"sse3", 2, 1, Register::Ecx, 0},           {"ssse3", 2, 1, Register::Ecx, 9},
    {"sse4.1", 2, 1, Register::Ecx, 19},        {"sse4.2", 2, 1, Register::Ecx, 20},
    {"popcnt", 2, 1, Register::Ecx, 23},        {"cx16", 2, 1, Register::Ecx, 13},
    {"sahf", 2, extended, Register::Ecx, 0},    {"avx", 3, 1, Register::Ecx, 28, ymm},
    {"avx2", 3, 7, Register::Ebx, 5, ymm},      {"fma", 3, 1, Register::Ecx, 12, ymm},
    {"f16c", 3, 1, Register::Ecx, 29, ymm},     {"bmi", 3, 7, Register::Ebx, 3},
    {"bmi2", 3, 7, Register::Ebx, 8},           {"lzcnt", 3, extended, Register::Ecx, 5},
    {"movbe", 3, 1, Register::Ecx, 22},         osxsave,
    {"avx512f", 4, 7, Register::Ebx, 16, zmm},  {"avx512bw", 4, 7, Register::Ebx, 30, zmm},
    {"avx512cd", 4, 7, Register::Ebx, 28, zmm}, {"avx512dq", 4, 7, Register::Ebx, 17, zmm},
    {"avx512vl", 4, 7, Register::Ebx, 31, zmm},
});

bool is_present(const Feature& feature) {
  std::array<unsigned, 4> answers{};
  auto& [eax, ebx, ecx, edx] = answers;
  if (__get_cpuid_count(feature.leaf, 0, &eax, &ebx, &ecx, &edx) == 0) return false;
  if ((answers.at(static_cast<std::size_t>(feature.answer)) >> feature.bit & 1U) == 0) return false;
  if (feature.saved_state == 0) return true;
  if (!is_present(osxsave)) return false;
  asm volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
  return (eax & feature.saved_state) == feature.saved_state;
}

std::vector<std::string_view> detect_features() {
  std::vector<std::string_view> names;
  for (const Feature& feature : features) {
    if (is_present(feature)) names.push_back(feature.name);
  }
  return names;
}

InstructionSet level(int number) {
  InstructionSet set{number == 1 ? "x86-64" : fmt::format("x86-64-v{}", number)};
  for (const Feature& feature : features) {
    if (feature.level <= number) set.features.emplace_back(feature.name);
  }
  return set;
}

std::vector<InstructionSet> all_sets() {
  return {level(1), level(2), level(3), level(4)};
}

std::vector<InstructionSet> default_sets() {
  return {level(1), level(3)};
}

#else

constexpr std::string_view architecture = "aarch64";

std::vector<std::string_view> detect_features() {
  return {};
}

std::vector<InstructionSet> all_sets() {
  return {{"armv8-a"}};
}

std::vector<InstructionSet> default_sets() {
  return all_sets();
}

#endif

}  // namespace

std::string host_platform() {
#ifdef __APPLE__
  return fmt::format("{}-{}", architecture, TARGET_OS_IPHONE ? "ios" : "macos");
#else
  return fmt::format("{}-linux", architecture);
#endif
}

std::vector<InstructionSet> instruction_sets_for(std::string_view target) {
  constexpr std::string_view prefix = "cpu:";
  if (target == "cpu") return default_sets();
  if (!target.starts_with(prefix)) return {};

  const std::string_view wanted = target.substr(prefix.size());
  std::vector<InstructionSet> chosen;
  std::string known;
  for (const InstructionSet& set : all_sets()) {
    const bool is_native = wanted == "native" && std::ranges::all_of(set.features, host_has_feature);
    if (is_native || wanted == set.name) chosen = {set};
    known += fmt::format("cpu:{}, ", set.name);
  }
  if (chosen.empty()) {
    fail<ArgumentError>("there is no target '{}'; on {} the CPU's targets are cpu, {}and cpu:native", target,
                        host_platform(), known);
  }
  return chosen;
}

bool host_has_feature(std::string_view name) {
  // Under a hypervisor, asking the processor is slow. The list outlives the host's static destructors.
  static const auto* const present = new std::vector(detect_features());
  return std::ranges::find(*present, name) != present->end();
}

}  // namespace anymetal::cpu
