#include "backend/metal/bundled_source.h"

namespace anymetal::metal {
namespace {

/// Stands for the version of the language, which is 3.1.
constexpr std::uint32_t abi_version = 1;
constexpr const char* binary_name = "source";

}  // namespace

bundle::Code bundle_source(const backend::OfflineJob& job) {
  job.module.require_launchable(job.kernel, job.constants);
  const std::string name(target_name);
  return {.target = {.name = name, .platform = name, .compiler = "none", .abi = abi_version},
          .binaries = {{binary_name, job.module.self_contained_text()}}};
}

backend::Fit fit_of(const bundle::Target& target) {
  return {target.refusal_on(target_name, abi_version).value_or("")};
}

const std::string& source_of(const bundle::Code& code) {
  return code.binary(binary_name);
}

}  // namespace anymetal::metal
