#include "runtime/options.h"

#include "support/cpu_count.h"
#include "support/fail.h"
#include "support/settings.h"

namespace anymetal::runtime {
namespace {

struct Defaults {
  std::string device = settings::text("ANYMETAL_DEVICE").value_or("");
  std::filesystem::path cache_dir = settings::text("ANYMETAL_CACHE_DIR").value_or(settings::user_cache_dir());
  unsigned threads = settings::positive_number("ANYMETAL_THREADS").value_or(usable_cpu_count());
  bool tuned = settings::flag("ANYMETAL_TUNED").value_or(true);
};

const Defaults& defaults() {
  static const Defaults* const read_once = new Defaults();  // Outlives the host's static destructors.
  return *read_once;
}

}  // namespace

DeviceOptions resolve_options(DeviceOptions options) {
  if (!options.cache_dir) options.cache_dir = defaults().cache_dir;
  if (!options.threads) options.threads = defaults().threads;
  if (!options.tuned) options.tuned = defaults().tuned;

  // The cache must not move when the process changes its folder.
  if (!options.cache_dir->empty()) options.cache_dir = std::filesystem::absolute(*options.cache_dir);
  constexpr unsigned max_threads = 4096;
  if (*options.threads == 0 || *options.threads > max_threads) {
    fail<ArgumentError>("threads is {}, but it must be from 1 to {}", *options.threads, max_threads);
  }
  return options;
}

const std::string& default_device_name() {
  return defaults().device;
}

}  // namespace anymetal::runtime
