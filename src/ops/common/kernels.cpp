#include "ops/common/kernels.h"

#include <map>
#include <mutex>

#include "msl/module.h"

namespace anymetal::ops {
namespace {

class Modules {
 public:
  Module get(std::string_view file) {
    const std::lock_guard lock(mutex_);
    auto entry = parsed_.find(file);
    if (entry == parsed_.end()) {
      const SourceOptions options{.name = std::string(file)};
      auto parsed = std::make_shared<const msl::Module>(embedded_text(kernel_files(), file), options, kernel_files());
      entry = parsed_.emplace(file, Module(std::move(parsed))).first;
    }
    return entry->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Module, std::less<>> parsed_;
};

}  // namespace

Pipeline built_in(const Device& device, std::string_view file, std::string_view kernel, const Constants& constants) {
  static auto* const modules = new Modules();  // Outlives the host's static destructors.
  return device.library(modules->get(file)).pipeline(kernel, constants);
}

}  // namespace anymetal::ops
