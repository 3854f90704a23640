#include "support/shared_library.h"

#include <dlfcn.h>

#include <utility>

#include "support/fail.h"

namespace anymetal {

SharedLibrary::SharedLibrary(std::string description, std::span<const std::string> candidates)
    : description_(std::move(description)) {
  std::string first_reason;
  for (const std::string& candidate : candidates) {
    handle_ = ::dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      path_ = candidate;
      return;
    }
    const char* reason = ::dlerror();
    if (first_reason.empty() && reason != nullptr) first_reason = reason;
  }
  fail<DeviceError>("{} was not found ({})", description_, first_reason);
}

void SharedLibrary::unload() && {
  ::dlclose(std::exchange(handle_, nullptr));
}

void* SharedLibrary::find(const char* symbol) const {
  return ::dlsym(handle_, symbol);
}

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail<DeviceError>("{} ({}) is too old: it lacks {}", description_, path_, symbol);
  return address;
}

}  // namespace anymetal
