// What a test may ask of the Metal emulator, beyond Metal itself. Every function is safe to call from any thread.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include "rule.h"

namespace anymetal::metal_emulator {

struct Violation {
  Rule rule;
  std::string message;
};

inline std::ostream& operator<<(std::ostream& out, const Violation& violation) {
  return out << violation.message;
}

/// The violations since the last call. Any that are left when the process exits make its status non-zero.
std::vector<Violation> take_violations();

/// By class, such as "MTLBuffer". Zero counts are left out, and so are singletons such as the devices.
std::map<std::string, std::size_t> live_objects();

/// Messages sent so far, by selector, such as "memoryBarrierWithScope:". Zero counts are left out.
std::map<std::string, std::uint64_t> call_counts();

/// Returns when all committed work has ended, its handlers have returned, and the emulator has dropped its references.
void wait_until_idle();

/// Of the command buffers with an encoder that are committed from now on, lets `after` pass. The next runs only part of
/// its work, and ends with the MTLCommandBufferError `code`.
void fail_next_command_buffer(long code, std::size_t after = 0);

/// While one of these lives, no queue starts any work. What is committed meanwhile is reordered together.
class Pause {
 public:
  Pause();
  ~Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
};

enum class Pose {
  apple_silicon,  ///< macOS 26, with one GPU that shares the CPU's memory.
  discrete_mac,   ///< macOS 14, with a low-power GPU and then a discrete one.
  ios,            ///< iOS 17.
};

/// A call that does nothing, as though its caller had left it out.
enum class IgnoredCall { none, barrier, fence, did_modify, synchronize };

/// A device keeps the pose and the age under which it was first asked for, and a pipeline keeps its thread limit.
struct Settings {
  Pose pose = Pose::apple_silicon;          ///< METAL_EMULATOR_POSE: apple-silicon, discrete-mac or ios.
  IgnoredCall ignored = IgnoredCall::none;  ///< METAL_EMULATOR_IGNORE: barrier, fence, did-modify or synchronize.
  std::uint64_t seed = 1;                   ///< METAL_EMULATOR_SEED. Decides orders and thread limits.
  std::size_t thread_limit = 0;             ///< METAL_EMULATOR_THREAD_LIMIT, for every new pipeline; 0 lets it vary.
  /// How long a queue waits for an event that nothing committed will signal, before its command buffer times out.
  std::chrono::milliseconds wait_timeout{5000};
  std::size_t max_live_buffers = 499'000;
  std::size_t max_buffer_length = std::size_t{8} << 30;
  bool capture_allowed = false;  ///< True at first if MTL_CAPTURE_ENABLED is 1.
  bool no_devices = false;
  bool gpu_too_old = false;  ///< In neither the Apple7 nor the Mac2 family.
};

Settings settings();
void set_settings(const Settings& settings);

}  // namespace anymetal::metal_emulator
