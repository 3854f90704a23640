// The driver for systems that have no Metal. It can still write bundles.
#include "backend/metal/bundled_source.h"
#include "backend/metal/metal_backend.h"

namespace anymetal::metal {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError("Metal needs macOS or iOS");
}

std::optional<std::vector<bundle::Code>> compile_for(std::string_view target, const backend::OfflineJob& job) {
  if (target != target_name) return std::nullopt;
  if (job.for_bundle) return std::vector{bundle_source(job)};
  throw CompileError("compiling for metal needs an Apple GPU; here, use the strict check, or write a bundle");
}

}  // namespace

backend::Driver driver() {
  return {.name = "metal",
          .devices = []() -> std::vector<DeviceInfo> { refuse(); },
          .require_compiler = refuse,
          .open = [](unsigned, const DeviceOptions&, DiskCache&) -> std::unique_ptr<backend::Backend> { refuse(); },
          .compile = compile_for};
}

}  // namespace anymetal::metal
