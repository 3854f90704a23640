#pragma once

#include <cstddef>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tensor/node.h"

// The passes that turn a trace into a program. None changes what can be seen outside the temporaries.
namespace anymetal::program {

using Steps = std::vector<tensor::Node>;
/// The storages that live and die inside one run.
using Temporaries = std::unordered_set<const tensor::Storage*>;

/// Drops the steps, and the stores of element-wise steps, whose results nothing reads.
Steps without_dead_work(Steps steps, const Temporaries& temporaries);

/// Moves an element-wise step into the one other that reads its result, wherever that is and through any view.
Steps with_producers_inlined(Steps steps, const Temporaries& temporaries);

/// Joins neighbouring element-wise steps of one shape, whether or not one reads the other.
Steps with_neighbours_joined(Steps steps);

struct ArenaPlan {
  /// Of the temporaries that the steps use.
  std::unordered_map<const tensor::Storage*, std::size_t> offsets;
  std::size_t size = 0;
  std::size_t lower_bound = 0;
  std::size_t size_without_reuse = 0;
};
ArenaPlan plan_arena(const Steps& steps, const Temporaries& temporaries);

/// Whether a view has each element of its storage once, in order.
inline bool fills_storage(const Tensor& view) {
  return view.is_contiguous() && static_cast<std::size_t>(view.size()) * size_of(view.dtype()) == view.storage()->size;
}

}  // namespace anymetal::program
