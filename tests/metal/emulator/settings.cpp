#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <mutex>
#include <string_view>

#include "control.h"
#include "lock.h"

namespace anymetal::metal_emulator {
namespace {

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

/// Metal's functions cannot throw, and a run under other settings than were asked for would prove nothing.
[[noreturn]] void refuse(const char* variable, const std::string& allowed) {
  std::fprintf(stderr, "Metal emulator: %s is '%s', but must be %s\n", variable, std::getenv(variable),
               allowed.c_str());
  std::fflush(nullptr);
  std::_Exit(2);
}

template <class T>
void read_choice(const char* variable, std::initializer_list<std::pair<std::string_view, T>> choices, T& setting) {
  const std::string_view text = environment(variable);
  if (text.empty()) return;
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == text) {
      setting = value;
      return;
    }
    names.append(names.empty() ? "one of " : ", ").append(name);
  }
  refuse(variable, names);
}

void read_number(const char* variable, std::uint64_t most, std::uint64_t& setting) {
  const std::string_view text = environment(variable);
  if (text.empty()) return;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), setting);
  if (error != std::errc() || end != text.data() + text.size() || setting > most) {
    refuse(variable, "a number from 0 to " + std::to_string(most));
  }
}

Settings read_environment() {
  Settings result;
  read_choice("METAL_EMULATOR_POSE",
              {{"apple-silicon", Pose::apple_silicon}, {"discrete-mac", Pose::discrete_mac}, {"ios", Pose::ios}},
              result.pose);
  read_choice("METAL_EMULATOR_IGNORE",
              {{"barrier", IgnoredCall::barrier},
               {"fence", IgnoredCall::fence},
               {"did-modify", IgnoredCall::did_modify},
               {"synchronize", IgnoredCall::synchronize}},
              result.ignored);
  read_number("METAL_EMULATOR_SEED", std::numeric_limits<std::uint64_t>::max(), result.seed);
  read_number("METAL_EMULATOR_THREAD_LIMIT", 1024, result.thread_limit);
  result.capture_allowed = environment("MTL_CAPTURE_ENABLED") == "1";
  return result;
}

struct CurrentSettings {
  std::mutex mutex;
  Settings values = read_environment();
};

}  // namespace

Settings settings() {
  auto& current = immortal<CurrentSettings>();
  const std::lock_guard lock(current.mutex);
  return current.values;
}

void set_settings(const Settings& settings) {
  auto& current = immortal<CurrentSettings>();
  const std::lock_guard lock(current.mutex);
  current.values = settings;
}

}  // namespace anymetal::metal_emulator
