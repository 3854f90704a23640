#include <algorithm>

#include "ops/elementwise/formulas.h"
#include "program/steps.h"

namespace anymetal::program {

Steps without_dead_work(Steps steps, const Temporaries& temporaries) {
  Temporaries read_later;
  const auto is_needed = [&](const Tensor& tensor) {
    return !temporaries.contains(tensor.storage().get()) || read_later.contains(tensor.storage().get());
  };
  const auto is_needed_write = [&](const tensor::NodeOperand& operand) {
    return operand.access == Access::ReadWrite && is_needed(operand.tensor);
  };

  Steps kept;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const auto needed_writes = static_cast<std::size_t>(std::ranges::count_if(step->operands, is_needed_write));
    if (needed_writes == 0) continue;
    if (step->formula) {
      if (needed_writes < step->formula->stores().size()) *step = ops::node_of(step->formula->pruned(is_needed));
      for (const tensor::Formula::Store& store : step->formula->stores()) {
        if (fills_storage(store.tensor)) read_later.erase(store.tensor.storage().get());
      }
    }
    // Any other kernel may read what it writes.
    for (const auto& [tensor, access] : step->operands) {
      if (access == Access::Read || !step->formula) read_later.insert(tensor.storage().get());
    }
    kept.push_back(std::move(*step));
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

}  // namespace anymetal::program
