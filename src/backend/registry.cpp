#include "backend/registry.h"

#include <array>

#include "anymetal/memory_scope.h"
#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/scopes.h"
#include "backend/cuda/cuda_backend.h"
#include "backend/cuda/scopes.h"
#include "backend/metal/metal_backend.h"
#include "backend/metal/scopes.h"

namespace anymetal {

void define_backend_scopes() {
  // These have no byte addresses, so nothing can be placed inside them.
  const auto define_separate = [](std::span<const char* const> names) {
    for (const char* name : names) MemoryScope::define_if_absent(name, {{"allocation", "separate"}});
  };
  define_separate(metal::register_scopes);
  define_separate(cuda::register_scopes);
  define_separate(cpu::register_scopes);
}

std::span<const backend::Driver> backend::drivers() {
  static const std::array all = [] {
    define_backend_scopes();
    return std::array{metal::driver(), cuda::driver(), cpu::driver()};
  }();
  return all;
}

}  // namespace anymetal
