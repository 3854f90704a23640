// The native half of anymetal/planner.py, which has the types.
#include "anymetal/planner.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "convert.h"
#include "interpreter.h"

namespace anymetal::python {
namespace {

template <class Convert>
auto to_vector(nb::handle items, const Convert& convert) {
  std::vector<decltype(convert(items))> converted;
  for (const nb::handle item : items) converted.push_back(convert(item));
  return converted;
}

std::size_t to_request_index(nb::handle index) {
  return to_size(index, "the index of a request");
}

MemoryScope to_scope(nb::handle scope) {
  if (const auto* given = instance_if<MemoryScope>(scope)) return *given;
  return MemoryScope::get(to_text(scope, "scope"));
}

Lifetime to_lifetime(nb::handle owner) {
  return {to_integer(owner.attr("begin"), "begin"), to_integer(owner.attr("end"), "end")};
}

PackItem to_item(nb::handle item) {
  return {to_lifetime(item), to_uint64(item.attr("size"), "size"), to_uint64(item.attr("alignment"), "alignment")};
}

StorageRequest to_request(nb::handle request) {
  const nb::object size = request.attr("size");
  return {.name = to_text(request.attr("name"), "name"),
          .scope = to_scope(request.attr("scope")),
          .size = size.is_none() ? std::nullopt : std::optional(to_uint64(size, "size")),
          .alignment = to_uint64(request.attr("alignment"), "alignment"),
          .lifetime = to_lifetime(request),
          .may_overwrite = to_vector(request.attr("may_overwrite"), to_request_index)};
}

PlanStep to_step(nb::handle step) {
  const auto to_pair = [](nb::handle pair) {
    if (!is_list_or_tuple(pair) || nb::len(pair) != 2) fail_type("each of in_place", "(output, input)", pair);
    return PlanStep::InPlace{to_request_index(pair[0]), to_request_index(pair[1])};
  };
  return {to_vector(step.attr("reads"), to_request_index), to_vector(step.attr("writes"), to_request_index),
          to_vector(step.attr("in_place"), to_pair)};
}

PackOptions to_search(nb::handle seconds) {
  PackOptions options{.time = std::chrono::duration<double>(to_float(seconds, "seconds"))};
  if (!is_main_thread()) return options;
  options.poll = [] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  return options;
}

nb::tuple from_packing(const Packing& packing) {
  return nb::make_tuple(packing.offsets, packing.size, packing.lower_bound);
}

nb::tuple pack_items(nb::handle items, nb::handle seconds) {
  const std::vector<PackItem> converted = to_vector(items, to_item);
  const PackOptions options = to_search(seconds);
  return from_packing(without_gil([&] { return pack(converted, options); }));
}

nb::tuple verify_offsets(nb::handle items, nb::handle offsets) {
  return from_packing(verify_packing(
      to_vector(items, to_item), to_vector(offsets, [](nb::handle offset) { return to_uint64(offset, "offset"); })));
}

nb::tuple plan_requests(nb::handle requests, nb::handle steps, nb::handle arenas, nb::handle seconds) {
  std::vector<StorageRequest> converted = to_vector(requests, to_request);
  if (!steps.is_none()) converted = with_lifetimes(std::move(converted), to_vector(steps, to_step));
  const PlanOptions options{to_vector(arenas, to_scope), to_search(seconds)};
  const StoragePlan plan = without_gil([&] { return plan_storage(converted, options); });
  nb::list blocks;
  nb::list placements;
  nb::list totals;
  for (const auto& [scope, size, alignment] : plan.blocks) blocks.append(nb::make_tuple(scope, size, alignment));
  for (const auto& [block, offset, input] : plan.placements) placements.append(nb::make_tuple(block, offset, input));
  for (const auto& [scope, size, bound] : plan.totals) totals.append(nb::make_tuple(scope, size, bound));
  return nb::make_tuple(blocks, placements, totals);
}

}  // namespace

void bind_planner(nb::module_& module) {
  module.def("_pack", pack_items, required("items"), required("seconds"));
  module.def("_verify_packing", verify_offsets, required("items"), required("offsets"));
  module.def("_plan", plan_requests, required("requests"), required("steps"), required("arenas"), required("seconds"));
}

}  // namespace anymetal::python
