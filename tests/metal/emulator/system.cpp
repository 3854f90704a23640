#include "system.h"

#include <compare>

#include "control.h"
#include "method.h"

namespace anymetal::metal_emulator {
namespace {

struct Version {
  long major, minor, patch;

  auto operator<=>(const Version&) const = default;
};

Version system_version() {
  const Pose pose = settings().pose;
  return {pose == Pose::apple_silicon ? 26 : pose == Pose::discrete_mac ? 14 : 17, 0, 0};
}

bool is_at_least_version(Version version) {
  return system_version() >= version;
}

struct ProcessInfo {
  std::shared_ptr<Object> object =
      std::make_shared<Object>(define_class("NSProcessInfo", Lifetime::singleton,
                                            {method<&is_at_least_version>("isOperatingSystemAtLeastVersion:"),
                                             method<&system_version>("operatingSystemVersion")}));
};

}  // namespace

bool is_macos() {
  return settings().pose != Pose::ios;
}

bool is_at_least(long macos, long ios) {
  return system_version().major >= (is_macos() ? macos : ios);
}

Handle* process_info() {
  return borrowed(immortal<ProcessInfo>().object);
}

}  // namespace anymetal::metal_emulator
