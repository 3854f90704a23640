#include "anymetal/planner.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "memory/block_reuse.h"
#include "memory/limits.h"
#include "memory/requests.h"
#include "support/fail.h"

namespace anymetal {
namespace memory {
namespace {

/// A compiler can keep this much in a register, unless it shares its storage.
constexpr std::uint64_t register_bytes = 4;
/// Code that addresses a packed block may take it for an array of words.
constexpr std::uint64_t least_packed_alignment = 4;

std::uint64_t common_alignment(std::uint64_t a, std::uint64_t b) {
  std::uint64_t multiple = 0;
  if (__builtin_mul_overflow(a / std::gcd(a, b), b, &multiple)) {
    fail<ArgumentError>("the alignments {} and {} have no common multiple below 2^64", a, b);
  }
  return multiple;
}

std::uint64_t saturating_sum(std::uint64_t a, std::uint64_t b) {
  return a + std::min(b, std::numeric_limits<std::uint64_t>::max() - a);
}

/// Requests that are each written over the one before, and so are placed as one.
struct Chain {
  std::vector<std::size_t> requests;
  Lifetime lifetime;
  std::optional<std::uint64_t> size;
  std::uint64_t alignment;
  bool may_share;
};

class ScopePlanner {
 public:
  ScopePlanner(std::span<const StorageRequest> requests, MemoryScope scope, const PlanOptions& options,
               StoragePlan& plan)
      : requests_(requests), scope_(scope), property_(scope.allocation()), options_(options), plan_(plan) {
    if (is_arena() && property_ == AllocationProperty::Separate) {
      fail<ArgumentError>("the memory scope '{}' has separate allocations, so it cannot be an arena", scope.name());
    }
  }

  /// `members` are the scope's requests that are used.
  void plan(std::vector<std::size_t> members) {
    std::ranges::stable_sort(members, {}, [&](std::size_t index) { return requests_[index].lifetime.begin; });
    const auto has_size = [&](std::size_t index) { return requests_[index].size.has_value(); };
    if (is_arena() && std::ranges::all_of(members, has_size)) property_ = AllocationProperty::Single;
    link(members);
    std::vector<PackItem> known;
    for (const Chain& chain : chains_) {
      if (chain.size) known.push_back({chain.lifetime, *chain.size, chain.alignment});
    }
    const std::size_t first_block = plan_.blocks.size();
    const bool is_packed = property_ == AllocationProperty::Single && known.size() == chains_.size() && pack_all(known);
    if (!is_packed) reuse_blocks();

    StoragePlan::Total total{scope_};
    for (const StoragePlan::Block& block : std::span(plan_.blocks).subspan(first_block)) {
      total.size = saturating_sum(total.size, block.size.value_or(0));
    }
    for (PackItem& item : known) {
      if (!is_packed) item.alignment = 1;  // Blocks have no padding.
      total.lower_bound = std::max(total.lower_bound, item.size);
    }
    if (can_pack(known)) total.lower_bound = lower_bound_of(known);
    if (property_ == AllocationProperty::Separate) total.lower_bound = total.size;
    plan_.totals.push_back(total);
  }

 private:
  bool is_arena() const { return std::ranges::count(options_.arenas, scope_) > 0; }

  bool may_share(const StorageRequest& request) const {
    if (property_ == AllocationProperty::Normal) return !request.size || *request.size > register_bytes;
    return property_ == AllocationProperty::Single && request.size;
  }

  void link(std::span<const std::size_t> members) {
    std::map<std::size_t, std::size_t> chain_by_last_request;
    for (const std::size_t index : members) {
      const StorageRequest& request = requests_[index];
      const auto can_overwrite = [&](std::size_t input) {
        const Lifetime lifetime = requests_[input].lifetime;
        return chain_by_last_request.contains(input) && requests_[input].size == request.size &&
               lifetime.begin < request.lifetime.begin && lifetime.end - 1 == request.lifetime.begin;
      };
      const auto input = std::ranges::find_if(request.may_overwrite, can_overwrite);
      std::size_t own = chains_.size();
      if (input != request.may_overwrite.end()) {
        own = chain_by_last_request.extract(*input).mapped();
        plan_.placements[index].overwrites = *input;
      } else {
        chains_.push_back({{}, request.lifetime, request.size, 1, may_share(request)});
      }
      Chain& chain = chains_[own];
      chain.requests.push_back(index);
      chain.lifetime.end = request.lifetime.end;
      chain.alignment = common_alignment(chain.alignment, request.alignment);
      if (chain.may_share) chain_by_last_request.emplace(index, own);
    }
  }

  /// Returns false if the offsets could overflow. There is an item for each chain.
  bool pack_all(std::vector<PackItem>& items) {
    for (PackItem& item : items) item.alignment = common_alignment(item.alignment, least_packed_alignment);
    if (!can_pack(items)) return false;
    const Packing packing = pack(items, options_.search);
    const std::size_t block = add_block(least_packed_alignment);
    for (std::size_t i = 0; i < chains_.size(); ++i) place(chains_[i], block, packing.offsets[i]);
    return true;
  }

  void reuse_blocks() {
    BlockReuse reuse;
    std::vector<std::size_t> shared_blocks;
    for (const Chain& chain : chains_) {
      if (!chain.may_share) {
        place(chain, add_block(), 0);
        continue;
      }
      const std::size_t number = reuse.take(chain.lifetime, chain.size);
      if (number == shared_blocks.size()) shared_blocks.push_back(add_block());
      place(chain, shared_blocks[number], 0);
    }
  }

  std::size_t add_block(std::uint64_t alignment = 1) {
    plan_.blocks.push_back({scope_, std::nullopt, alignment});
    return plan_.blocks.size() - 1;
  }

  void place(const Chain& chain, std::size_t index, std::uint64_t offset) {
    StoragePlan::Block& block = plan_.blocks[index];
    if (chain.size) block.size = std::max(block.size.value_or(0), offset + *chain.size);
    block.alignment = common_alignment(block.alignment, chain.alignment);
    for (const std::size_t request : chain.requests) {
      plan_.placements[request].block = index;
      plan_.placements[request].offset = offset;
    }
  }

  std::span<const StorageRequest> requests_;
  MemoryScope scope_;
  AllocationProperty property_;
  const PlanOptions& options_;
  StoragePlan& plan_;
  std::vector<Chain> chains_;  ///< By their beginnings.
};

}  // namespace
}  // namespace memory

StoragePlan plan_storage(std::span<const StorageRequest> requests, const PlanOptions& options) {
  memory::require_valid(requests);
  std::vector<MemoryScope> scopes;
  std::map<std::string_view, std::vector<std::size_t>> members;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto [entry, is_new] = members.try_emplace(requests[i].scope.name());
    if (is_new) scopes.push_back(requests[i].scope);
    if (!requests[i].lifetime.empty()) entry->second.push_back(i);
  }
  StoragePlan plan;
  plan.placements.resize(requests.size());
  for (const MemoryScope scope : scopes) {
    memory::ScopePlanner planner(requests, scope, options, plan);
    if (!members[scope.name()].empty()) planner.plan(std::move(members[scope.name()]));
  }
  verify_plan(requests, plan);
  return plan;
}

}  // namespace anymetal
