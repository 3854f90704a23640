#include "anymetal/planner.h"
#include "support/fail.h"

namespace anymetal {

std::vector<StorageRequest> with_lifetimes(std::vector<StorageRequest> requests, std::span<const PlanStep> steps) {
  for (StorageRequest& request : requests) {
    request.lifetime = {};
    request.may_overwrite.clear();
  }
  std::int64_t now = 0;
  std::vector<std::int64_t> last_read(requests.size(), -1);
  std::vector<std::int64_t> last_written(requests.size(), -1);
  const auto is_now = [&](const auto& last, std::size_t index) { return index < last.size() && last[index] == now; };
  const auto touch = [&](auto& last, std::size_t index, std::int64_t begin) {
    if (index >= requests.size()) {
      fail<ArgumentError>("step {} uses request {}, but there are only {}", now, index, requests.size());
    }
    last[index] = now;
    Lifetime& lifetime = requests[index].lifetime;
    lifetime = {lifetime.empty() ? begin : lifetime.begin, now + 1};
  };
  for (const PlanStep& step : steps) {
    for (const std::size_t index : step.reads) touch(last_read, index, -1);
    for (const std::size_t index : step.writes) touch(last_written, index, now);
    for (const auto [output, input] : step.in_place) {
      if (!is_now(last_written, output) || !is_now(last_read, input)) {
        fail<ArgumentError>("step {} lets request {} overwrite request {}, so it must write the one and read the other",
                            now, output, input);
      }
      // Both writes would land in one place.
      if (is_now(last_written, input)) continue;
      if (requests[output].lifetime.begin == now) requests[output].may_overwrite.push_back(input);
    }
    ++now;
  }
  return requests;
}

}  // namespace anymetal
