#include "backend/cuda/bundled_kernel.h"

#include <array>

#include "backend/cuda/function.h"
#include "backend/cuda/kernel.h"
#include "support/fail.h"

namespace anymetal::cuda {
namespace {

enum Role : std::uint8_t { Usual, UsualIndirect, General, GeneralIndirect };
constexpr std::array role_names{"usual", "usual_indirect", "general", "general_indirect"};

msl::CudaVariant variant_for(const KernelInfo& kernel, std::size_t role) {
  msl::CudaVariant variant = role == Usual || role == UsualIndirect ? default_variant(kernel) : general_variant(kernel);
  if (role == UsualIndirect || role == GeneralIndirect) variant.grid = msl::CudaGrid::Indirect;
  // Only a GPU can tell the usual variant's thread limit, so the others must allow the highest that there is.
  if (role != Usual) variant.max_threads = 1024;
  return variant;
}

class BundledKernel final : public backend::Kernel {
 public:
  BundledKernel(const Gpu& gpu, const KernelInfo& info, const bundle::Code& code) : info_(info) {
    for (std::size_t role = 0; role < functions_.size(); ++role) {
      functions_.at(role) =
          std::make_unique<Function>(gpu, code.binary(role_names.at(role)), info, variant_for(info, role));
    }
  }

  const KernelInfo& info() const override { return info_; }
  backend::KernelLimits limits() const override { return functions_[Usual]->limits(); }

  const Kernel& specialize(const backend::Command& command) const override {
    const msl::CudaGrid grid = grid_for(command);
    const bool indirect = grid == msl::CudaGrid::Indirect;
    if (grid != msl::CudaGrid::Flat && has_pattern(info_, command, functions_[Usual]->variant())) {
      return *functions_[indirect ? UsualIndirect : Usual];
    }
    require_room_for_values(std::span(std::get<backend::Dispatch>(command.action).inline_data).size_bytes());
    return *functions_[indirect ? GeneralIndirect : General];
  }

 private:
  KernelInfo info_;
  std::array<std::unique_ptr<Function>, role_names.size()> functions_;
};

}  // namespace

std::map<std::string, std::string> compile_bundled_variants(const backend::OfflineJob& job, int architecture) {
  std::map<std::string, std::string> cubins;
  for (std::size_t role = 0; role < role_names.size(); ++role) {
    cubins[role_names.at(role)] =
        compile_msl(job.module, job.kernel, job.constants, variant_for(job.kernel, role), architecture, job.cache);
  }
  return cubins;
}

std::unique_ptr<backend::Kernel> load_bundled_kernel(const Gpu& gpu, const KernelInfo& kernel,
                                                     const bundle::Code& code) {
  try {
    return std::make_unique<BundledKernel>(gpu, kernel, code);
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}; its bundle was compiled by {}, and the driver must support that version of CUDA",
                      error.what(), code.target.compiler);
  }
}

}  // namespace anymetal::cuda
