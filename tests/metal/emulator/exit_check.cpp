#include "exit_check.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "control.h"
#include "lock.h"
#include "object.h"
#include "violations.h"

namespace anymetal::metal_emulator {
namespace {

std::atomic<pid_t> armed_process = 0;

/// Another thread may be in the middle of using a transient object, so a leak is one that stays for a while.
std::vector<std::string> leaked_objects() {
  const auto deadline = Clock::now() + std::chrono::milliseconds(500);
  while (true) {
    {
      const Lock lock;
      std::vector<std::string> names = owned_transient_objects();
      if (names.empty() || Clock::now() >= deadline) return names;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// This runs after the destructors of static objects, which may release things.
[[gnu::destructor(101)]] void check_at_exit() {
  if (armed_process != ::getpid()) return;
  std::map<std::string, std::size_t> leaks;
  for (const std::string& name : leaked_objects()) ++leaks[name];
  for (const auto& [name, count] : leaks) report(Rule::leaked_object, "{} {} never released", count, name);

  const std::vector<Violation> violations = take_violations();
  if (violations.empty()) return;
  std::fprintf(stderr, "Metal emulator: the process fails, since it leaves %zu violation(s):\n", violations.size());
  for (const Violation& violation : violations) std::fprintf(stderr, "  %s\n", violation.message.c_str());
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

void arm_exit_check() {
  armed_process = ::getpid();
}

}  // namespace anymetal::metal_emulator
