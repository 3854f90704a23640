#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "anymetal/memory_scope.h"
#include "anymetal/packing.h"

// Decides which allocations share storage. It needs no device. Faults throw ArgumentError. See docs/planner.md.
namespace anymetal {

/// One allocation. Others refer to it by its index.
struct StorageRequest {
  std::string name;  ///< For messages.
  MemoryScope scope = MemoryScope::global();
  std::optional<std::uint64_t> size;  ///< Nothing if it is known only at run time.
  std::uint64_t alignment = 1;
  Lifetime lifetime;  ///< In steps. If it is empty, the allocation gets no storage.
  /// The inputs of its first step that it may be written over, best first.
  std::vector<std::size_t> may_overwrite;
};

struct PlanStep {
  struct InPlace {
    std::size_t output;
    std::size_t input;
  };

  std::vector<std::size_t> reads;
  std::vector<std::size_t> writes;
  /// The step reads each element of the input only to write the same element of the output.
  std::vector<InPlace> in_place;
};

struct PlanOptions {
  /// Normal scopes to plan as single allocations, tiny requests too, if all their sizes are known.
  std::vector<MemoryScope> arenas;
  PackOptions search;  ///< For each scope that is packed.
};

struct StoragePlan {
  /// What the caller allocates.
  struct Block {
    MemoryScope scope;
    std::optional<std::uint64_t> size;  ///< Nothing if it is the largest of its requests' unknown sizes.
    std::uint64_t alignment = 1;
  };
  struct Placement {
    std::optional<std::size_t> block;  ///< Nothing for a request that is never used.
    std::uint64_t offset = 0;
    std::optional<std::size_t> overwrites;  ///< The request whose place it takes.
  };
  /// Of the known sizes.
  struct Total {
    MemoryScope scope;
    std::uint64_t size = 0;
    std::uint64_t lower_bound = 0;
  };

  std::vector<Block> blocks;
  std::vector<Placement> placements;  ///< By request.
  std::vector<Total> totals;          ///< By scope, in the order of their first requests.
};

/// Gives each request the lifetime from its first step to its last, and the inputs that it may overwrite. One that is
/// read by its first step is live from before step 0. To keep a result, end with a step that reads it.
std::vector<StorageRequest> with_lifetimes(std::vector<StorageRequest> requests, std::span<const PlanStep> steps);

/// The plan has passed `verify_plan`.
StoragePlan plan_storage(std::span<const StorageRequest> requests, const PlanOptions& options = {});

/// Checks a plan from any source against the requests and their scopes, by code that shares none with the planner.
void verify_plan(std::span<const StorageRequest> requests, const StoragePlan& plan);

}  // namespace anymetal
