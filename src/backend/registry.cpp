#include "backend/registry.h"

#include <array>

#include "backend/cpu/cpu_backend.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/metal/metal_backend.h"

namespace anymetal::backend {

std::span<const Driver> drivers() {
  static const std::array all{metal::driver(), cuda::driver(), cpu::driver()};
  return all;
}

}  // namespace anymetal::backend
