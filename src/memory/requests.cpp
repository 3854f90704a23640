#include "memory/requests.h"

#include "support/fail.h"

namespace anymetal::memory {

std::string describe(std::span<const StorageRequest> requests, std::size_t index) {
  const std::string& name = requests[index].name;
  return name.empty() ? fmt::format("request {}", index) : fmt::format("request {} ('{}')", index, name);
}

void require_valid(std::span<const StorageRequest> requests) {
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const StorageRequest& request = requests[i];
    if (request.alignment == 0) {
      fail<ArgumentError>("{} has the alignment 0, but needs at least 1", describe(requests, i));
    }
    if (request.lifetime.end < request.lifetime.begin) {
      fail<ArgumentError>("the lifetime of {} ends at {}, before it begins at {}", describe(requests, i),
                          request.lifetime.end, request.lifetime.begin);
    }
    for (const std::size_t input : request.may_overwrite) {
      if (input < requests.size()) continue;
      fail<ArgumentError>("{} may overwrite request {}, but there are only {}", describe(requests, i), input,
                          requests.size());
    }
  }
}

}  // namespace anymetal::memory
