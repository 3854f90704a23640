#include "tensor/formula.h"

#include "anymetal/views.h"
#include "tensor/footprint.h"

namespace anymetal::tensor {

Formula::Id Formula::add(Term term) {
  terms_.push_back(std::move(term));
  return static_cast<Id>(terms_.size() - 1);
}

Formula::Id Formula::load(const Tensor& tensor) {
  Tensor view = broadcast_to(tensor, shape_);
  for (Id id = 0; id < terms_.size(); ++id) {
    if (terms_[id].kind == Term::Kind::Load && is_same_view(inputs_[terms_[id].data], view)) return id;
  }
  inputs_.push_back(std::move(view));
  return add({Term::Kind::Load, tensor.dtype(), inputs_.size() - 1});
}

Formula::Id Formula::constant(DType dtype, std::uint64_t bits) {
  return add({Term::Kind::Constant, dtype, bits});
}

Formula::Id Formula::call(std::string_view function, DType dtype, std::vector<Id> arguments) {
  return add({Term::Kind::Call, dtype, 0, function, std::move(arguments)});
}

void Formula::store(const Tensor& tensor, Id value) {
  std::erase_if(stores_, [&](const Store& earlier) { return is_same_view(earlier.tensor, tensor); });
  stores_.push_back({tensor, value});
}

std::vector<Formula::Id> Formula::splice(const Formula& other, const std::function<Id(const Tensor&)>& load) {
  std::vector<Id> ids;
  ids.reserve(other.terms_.size());
  for (Term term : other.terms_) {
    for (Id& argument : term.arguments) argument = ids[argument];
    ids.push_back(term.kind == Term::Kind::Load ? load(other.inputs_[term.data]) : add(std::move(term)));
  }
  std::vector<Id> values;
  values.reserve(other.stores_.size());
  for (const Store& each : other.stores_) values.push_back(ids[each.value]);
  return values;
}

Formula Formula::pruned(const std::function<bool(const Tensor&)>& keep) const {
  Formula result(shape_);
  std::vector<bool> is_needed(terms_.size());
  for (const Store& each : stores_) {
    if (!keep(each.tensor)) continue;
    result.stores_.push_back(each);
    is_needed[each.value] = true;
  }
  for (std::size_t id = terms_.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    for (const Id argument : terms_[id].arguments) is_needed[argument] = true;
  }
  std::vector<Id> ids(terms_.size());
  for (std::size_t id = 0; id < terms_.size(); ++id) {
    if (!is_needed[id]) continue;
    Term term = terms_[id];
    for (Id& argument : term.arguments) argument = ids[argument];
    ids[id] = term.kind == Term::Kind::Load ? result.load(inputs_[term.data]) : result.add(std::move(term));
  }
  for (Store& each : result.stores_) each.value = ids[each.value];
  return result;
}

}  // namespace anymetal::tensor
