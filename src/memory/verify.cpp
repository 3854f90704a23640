// Checks finished plans. It must not share the planner's reasoning, or it would share its faults.
#include <algorithm>
#include <limits>
#include <map>

#include "memory/limits.h"
#include "memory/requests.h"
#include "support/fail.h"

namespace anymetal {
namespace {

constexpr std::uint64_t last_byte = std::numeric_limits<std::uint64_t>::max();

/// Bytes that something has for a time.
struct Claim {
  std::size_t owner;
  Lifetime lifetime;
  std::uint64_t begin;
  std::uint64_t end;
};

template <class Describe>
void require_disjoint(std::vector<Claim> claims, const Describe& describe) {
  std::erase_if(claims, [](const Claim& claim) { return claim.lifetime.empty() || claim.begin == claim.end; });
  std::ranges::stable_sort(claims, {}, [](const Claim& claim) { return claim.lifetime.begin; });
  std::map<std::uint64_t, Claim> latest_by_end;  // They are disjoint, and include all that are live.
  for (const Claim& claim : claims) {
    auto next = latest_by_end.upper_bound(claim.begin);
    for (; next != latest_by_end.end() && next->second.begin < claim.end; next = latest_by_end.erase(next)) {
      const Claim& other = next->second;
      if (other.lifetime.end <= claim.lifetime.begin) continue;
      fail<ArgumentError>("{} and {} both have byte {} at time {}", describe(other.owner), describe(claim.owner),
                          std::max(claim.begin, other.begin), claim.lifetime.begin);
    }
    latest_by_end.emplace_hint(next, claim.end, claim);
  }
}

/// Returns what is wrong with the place of a request that is used, or null.
const char* fault_of(const StorageRequest& request, const StoragePlan::Placement& placement, const StoragePlan& plan) {
  if (!placement.block || *placement.block >= plan.blocks.size()) return "is used, but has no block";
  const StoragePlan::Block& block = plan.blocks[*placement.block];
  if (block.scope != request.scope) return "is in a block of another scope";
  if (block.alignment == 0 || block.alignment % request.alignment != 0 || placement.offset % request.alignment != 0) {
    return "is not aligned";
  }
  if (!request.size || !block.size) {
    return request.size || block.size || placement.offset != 0 ? "mixes known and unknown sizes in its block" : nullptr;
  }
  return *request.size > *block.size || placement.offset > *block.size - *request.size ? "does not fit its block"
                                                                                       : nullptr;
}

bool is_allowed_in_place(std::span<const StorageRequest> requests, const StoragePlan& plan, std::size_t output,
                         std::size_t input) {
  if (std::ranges::count(requests[output].may_overwrite, input) == 0) return false;
  const Lifetime read = requests[input].lifetime;
  const Lifetime written = requests[output].lifetime;
  return read.begin < written.begin && read.end == written.begin + 1 && requests[input].size == requests[output].size &&
         plan.placements[input].block == plan.placements[output].block &&
         plan.placements[input].offset == plan.placements[output].offset;
}

}  // namespace

Packing verify_packing(std::span<const PackItem> items, std::span<const std::uint64_t> offsets) {
  memory::require_packable(items);
  if (offsets.size() != items.size()) fail<ArgumentError>("{} items have {} offsets", items.size(), offsets.size());
  Packing packing{{offsets.begin(), offsets.end()}, 0, memory::lower_bound_of(items)};
  std::vector<Claim> claims;
  claims.reserve(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto& [lifetime, size, alignment] = items[i];
    if (offsets[i] % alignment != 0) {
      fail<ArgumentError>("item {} is at offset {}, which is no multiple of its alignment {}", i, offsets[i],
                          alignment);
    }
    if (offsets[i] > last_byte - size) fail<ArgumentError>("item {} ends beyond 2^64", i);
    claims.push_back({i, lifetime, offsets[i], offsets[i] + size});
    if (memory::takes_room(items[i])) packing.size = std::max(packing.size, claims.back().end);
  }
  require_disjoint(std::move(claims), [](std::size_t item) { return fmt::format("item {}", item); });
  return packing;
}

void verify_plan(std::span<const StorageRequest> requests, const StoragePlan& plan) {
  memory::require_valid(requests);
  if (plan.placements.size() != requests.size()) {
    fail<ArgumentError>("{} requests have {} placements", requests.size(), plan.placements.size());
  }
  const auto describe = [&](std::size_t index) { return memory::describe(requests, index); };
  std::vector<bool> is_overwritten(requests.size());
  std::vector<std::vector<Claim>> claims(plan.blocks.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const StorageRequest& request = requests[i];
    const auto& [block, offset, overwrites] = plan.placements[i];
    if (request.lifetime.empty()) continue;
    if (const char* fault = fault_of(request, plan.placements[i], plan))
      fail<ArgumentError>("{} {}", describe(i), fault);
    if (overwrites) {
      if (!is_allowed_in_place(requests, plan, i, *overwrites)) {
        fail<ArgumentError>("{} cannot take the place of request {}", describe(i), *overwrites);
      }
      is_overwritten[*overwrites] = true;
    }
    claims[block.value_or(0)].push_back({i, request.lifetime, offset, offset + request.size.value_or(last_byte)});
  }
  for (std::vector<Claim>& in_block : claims) {
    for (Claim& claim : in_block) {
      const StorageRequest& request = requests[claim.owner];
      const AllocationProperty property = request.scope.allocation();
      const bool stays_alone =
          property == AllocationProperty::Separate || (property == AllocationProperty::Single && !request.size);
      if (stays_alone && in_block.size() > 1)
        fail<ArgumentError>("{} must have a block to itself", describe(claim.owner));
      // In its last step, its bytes are those of the request that overwrites it.
      if (is_overwritten[claim.owner]) --claim.lifetime.end;
    }
    require_disjoint(std::move(in_block), describe);
  }
}

}  // namespace anymetal
