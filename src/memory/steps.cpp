#include <algorithm>

#include "anymetal/planner.h"
#include "support/fail.h"

namespace anymetal {
namespace {

bool lists(const std::vector<std::size_t>& indices, std::size_t index) {
  return std::ranges::find(indices, index) != indices.end();
}

}  // namespace

std::vector<StorageRequest> with_lifetimes(std::vector<StorageRequest> requests, std::span<const PlanStep> steps) {
  for (StorageRequest& request : requests) {
    request.lifetime = {};
    request.may_overwrite.clear();
  }
  std::int64_t now = 0;
  const auto touch = [&](std::size_t index, std::int64_t begin) {
    if (index >= requests.size()) {
      fail<ArgumentError>("step {} uses request {}, but there are only {}", now, index, requests.size());
    }
    Lifetime& lifetime = requests[index].lifetime;
    lifetime = {lifetime.empty() ? begin : lifetime.begin, now + 1};
  };
  for (const PlanStep& step : steps) {
    for (const std::size_t index : step.reads) touch(index, -1);
    for (const std::size_t index : step.writes) touch(index, now);
    for (const auto [output, input] : step.in_place) {
      if (!lists(step.writes, output) || !lists(step.reads, input)) {
        fail<ArgumentError>("step {} lets request {} overwrite request {}, so it must write the one and read the other",
                            now, output, input);
      }
      // Both writes would land in one place.
      if (lists(step.writes, input)) continue;
      if (requests[output].lifetime.begin == now) requests[output].may_overwrite.push_back(input);
    }
    ++now;
  }
  return requests;
}

}  // namespace anymetal
