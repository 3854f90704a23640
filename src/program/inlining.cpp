#include <algorithm>
#include <set>

#include "ops/common/index_space.h"
#include "ops/elementwise/formulas.h"
#include "program/steps.h"
#include "tensor/footprint.h"

namespace anymetal::program {
namespace {

using tensor::Formula;

/// `input` and the contiguous `result` have one shape. Returns the view of `input` that goes with `view` of `result`,
/// if strides can express it.
std::optional<Tensor> matching_view(const Tensor& input, const Tensor& result, const Tensor& view) {
  ops::IndexSpace space(result.shape());
  space.add({0, result.strides()});
  space.add({0, input.strides()});
  space.simplify(0);
  const Shape& result_steps = space.operands()[0].strides;
  const Shape& input_steps = space.operands()[1].strides;

  // Each axis of the view has to move along one axis of the space, and never off its end.
  Shape lowest(result_steps.size());
  std::int64_t offset = input.offset();
  for (std::size_t axis = 0; axis < lowest.size(); ++axis) {
    lowest[axis] = view.offset() / result_steps[axis] % space.extents()[axis];
    offset += lowest[axis] * input_steps[axis];
  }
  Shape highest = lowest;
  Shape strides(view.rank());
  for (std::size_t i = 0; i < view.rank(); ++i) {
    const std::int64_t stride = view.strides()[i];
    if (view.shape()[i] == 1 || stride == 0) continue;
    const auto found = std::ranges::find_if(result_steps, [&](std::int64_t step) { return stride % step == 0; });
    const auto axis = static_cast<std::size_t>(found - result_steps.begin());
    (stride < 0 ? lowest : highest)[axis] += stride / *found * (view.shape()[i] - 1);
    if (lowest[axis] < 0 || highest[axis] >= space.extents()[axis]) return std::nullopt;
    strides[i] = stride / *found * input_steps[axis];
  }
  return input.as_strided(view.shape(), std::move(strides), offset);
}

/// The consumer, computing the producer's result where it would have loaded it.
std::optional<Formula> substitute(const Formula& producer, const Formula& consumer) {
  const Tensor& result = producer.stores().front().tensor;
  Formula joined(consumer.shape());
  bool is_possible = true;
  std::int64_t copies = 0;
  const std::vector<Formula::Id> values = joined.splice(consumer, [&](const Tensor& view) {
    if (view.storage() != result.storage()) return joined.load(view);
    ++copies;
    const auto load_matching = [&](const Tensor& input) {
      const std::optional<Tensor> matching = matching_view(input, result, view);
      is_possible = is_possible && matching;
      return joined.load(matching.value_or(view));
    };
    return joined.splice(producer, load_matching).front();
  });
  for (std::size_t i = 0; i < values.size(); ++i) joined.store(consumer.stores()[i].tensor, values[i]);

  // Computing an element many times over is still quicker than a launch, if there are few or each is cheap.
  constexpr std::int64_t few_elements = 1 << 14;
  const std::int64_t computed = consumer.stores().front().tensor.size();
  const bool pays = computed <= std::max(result.size(), few_elements) / copies || ops::is_cheap(producer);
  const bool is_safe = std::ranges::all_of(joined.stores(), [&](const Formula::Store& store) {
    return std::ranges::all_of(joined.inputs(),
                               [&](const Tensor& input) { return tensor::is_same_or_apart(input, store.tensor); });
  });
  if (!is_possible || !pays || !is_safe || !ops::fits_one_kernel(joined)) return std::nullopt;
  return joined;
}

class Inliner {
 public:
  Inliner(Steps steps, const Temporaries& temporaries) : steps_(std::move(steps)), is_inlined_(steps_.size()) {
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      for (const auto& [tensor, access] : steps_[step].operands) {
        const tensor::Footprint footprint = tensor::footprint_of(tensor);
        if (access == Access::ReadWrite) writes_[footprint.space].push_back({step, footprint});
        if (access == Access::Read && temporaries.contains(tensor.storage().get()))
          readers_[tensor.storage().get()].insert(step);
      }
    }
  }

  /// From the end, so that all the readers of a value that fans out and meets again have become one step by its turn.
  Steps run() {
    Steps kept;
    for (std::size_t step = steps_.size(); step-- > 0;) {
      if (is_inlined_[step]) continue;
      while (steps_[step].formula && inline_one_into(step)) {
      }
      kept.push_back(std::move(steps_[step]));
    }
    std::reverse(kept.begin(), kept.end());
    return kept;
  }

 private:
  struct Write {
    std::size_t step;
    tensor::Footprint footprint;
  };

  /// The one element-wise step that writes a temporary which only `consumer` reads.
  std::optional<std::size_t> producer_of(const Tensor& view, std::size_t consumer) {
    const auto readers = readers_.find(view.storage().get());
    const std::vector<Write>& writes = writes_[view.storage().get()];
    if (readers == readers_.end() || readers->second.size() != 1 || writes.size() != 1 || writes[0].step >= consumer) {
      return std::nullopt;
    }
    const Formula* formula = steps_[writes[0].step].formula.get();
    if (formula == nullptr || formula->stores().size() != 1) return std::nullopt;
    const Tensor& result = formula->stores().front().tensor;
    if (!fills_storage(result) || result.dtype() != view.dtype()) return std::nullopt;
    return writes[0].step;
  }

  bool is_written_between(const Tensor& tensor, std::size_t first, std::size_t last) {
    const tensor::Footprint footprint = tensor::footprint_of(tensor);
    const std::vector<Write>& writes = writes_[footprint.space];
    auto write = std::ranges::upper_bound(writes, first, {}, &Write::step);
    for (; write != writes.end() && write->step < last; ++write) {
      if (write->footprint.overlaps(footprint)) return true;
    }
    return false;
  }

  bool inline_one_into(std::size_t consumer) {
    const std::shared_ptr<const Formula> formula = steps_[consumer].formula;
    for (const Tensor& view : formula->inputs()) {
      const std::optional<std::size_t> step = producer_of(view, consumer);
      if (!step) continue;
      const Formula& producer = *steps_[*step].formula;
      const auto changes = [&](const Tensor& input) { return is_written_between(input, *step, consumer); };
      if (std::ranges::any_of(producer.inputs(), changes)) continue;
      std::optional<Formula> joined = substitute(producer, *formula);
      if (!joined) continue;

      for (const Tensor& input : producer.inputs()) {
        const auto readers = readers_.find(input.storage().get());
        if (readers == readers_.end()) continue;
        readers->second.erase(*step);
        readers->second.insert(consumer);
      }
      is_inlined_[*step] = true;
      steps_[consumer] = ops::node_of(*std::move(joined));
      return true;
    }
    return false;
  }

  Steps steps_;
  std::vector<bool> is_inlined_;
  std::unordered_map<const void*, std::vector<Write>> writes_;                 // By space, in the order of the steps.
  std::unordered_map<const tensor::Storage*, std::set<std::size_t>> readers_;  // Of temporaries.
};

}  // namespace

Steps with_producers_inlined(Steps steps, const Temporaries& temporaries) {
  return Inliner(std::move(steps), temporaries).run();
}

}  // namespace anymetal::program
