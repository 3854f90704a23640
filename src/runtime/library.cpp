#include "anymetal/library.h"

#include "runtime/constants.h"
#include "runtime/device_state.h"

namespace anymetal {

Pipeline Library::pipeline(std::string_view kernel, const Constants& constants) const {
  runtime::require_original_process();
  const KernelInfo& info = module_.kernel(kernel);
  const msl::ConstantValues values = runtime::resolve_constants(module_, constants);

  Digest key = module_.parsed()->digest();
  key.add(kernel);
  for (const auto& [index, bytes] : values) {
    key.add(std::to_string(index)).add({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  return device_->pipelines().get_or_build(key, [&] {
    return runtime::PipelineState{*device_, info,
                                  device_->backend().compiler().compile(module_.parsed(), info, values)};
  });
}

Device Pipeline::device() const {
  return Device(state_->device);
}

const KernelInfo& Pipeline::info() const {
  return state_->info;
}

std::uint32_t Pipeline::max_threads_per_group() const {
  return state_->kernel->limits().max_threads_per_group;
}

}  // namespace anymetal
