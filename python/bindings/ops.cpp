#include "anymetal/ops.h"

#include "bindings.h"
#include "convert.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

Tensor call_add(nb::handle a, nb::handle b, nb::handle out) {
  const auto& left = to_instance<Tensor>(a, "a");
  const auto& right = to_instance<Tensor>(b, "b");
  const auto target = to_optional<Tensor>(out, "out");
  return without_gil([&] { return add(left, right, target); });
}

Tensor call_argmax(nb::handle x, nb::handle out) {
  const auto& input = to_instance<Tensor>(x, "x");
  const auto target = to_optional<Tensor>(out, "out");
  return without_gil([&] { return argmax(input, target); });
}

Tensor call_embedding(nb::handle table, nb::handle ids) {
  const auto& matrix = to_instance<WeightMatrix>(table, "table");
  const auto& rows = to_instance<Tensor>(ids, "ids");
  return without_gil([&] { return embedding(matrix, rows); });
}

Tensor call_rms_norm(nb::handle x, nb::handle weight, nb::handle epsilon) {
  const auto& input = to_instance<Tensor>(x, "x");
  const RmsNorm norm{to_instance<Tensor>(weight, "weight"), to_float(epsilon, "epsilon")};
  return without_gil([&] { return rms_norm(input, norm.weight, norm.epsilon); });
}

std::optional<RmsNorm> to_norm(nb::handle norm) {
  if (norm.is_none()) return std::nullopt;
  if (!is_list_or_tuple(norm) || nb::len(norm) != 2) fail_type("norm", "the pair (weight, epsilon)", norm);
  return RmsNorm{to_instance<Tensor>(norm[0], "the weight of norm"), to_float(norm[1], "the epsilon of norm")};
}

Tensor call_linear(nb::handle x, nb::handle weights, nb::handle norm, nb::handle gate, nb::handle residual) {
  const auto& input = to_instance<Tensor>(x, "x");
  const auto& matrix = to_instance<WeightMatrix>(weights, "weights");
  const LinearOptions options{.norm = to_norm(norm),
                              .gate = to_optional<WeightMatrix>(gate, "gate"),
                              .residual = to_optional<Tensor>(residual, "residual")};
  return without_gil([&] { return linear(input, matrix, options); });
}

RopePairs to_rope_pairs(nb::handle object) {
  const std::string name = to_text(object, "rope_pairs");
  if (name == "halves") return RopePairs::Halves;
  if (name == "adjacent") return RopePairs::Adjacent;
  fail<ArgumentError>("rope_pairs is '{}'; the valid values are halves and adjacent", name);
}

Tensor call_cached_attention(nb::handle queries, nb::handle keys, nb::handle values, nb::handle position,
                             nb::handle rope_table, nb::handle rope_pairs, nb::handle key_cache,
                             nb::handle value_cache) {
  const auto& new_queries = to_instance<Tensor>(queries, "queries");
  const auto& new_keys = to_instance<Tensor>(keys, "keys");
  const auto& new_values = to_instance<Tensor>(values, "values");
  const auto& first = to_instance<Tensor>(position, "position");
  const Rope rope{to_instance<Tensor>(rope_table, "rope_table"), to_rope_pairs(rope_pairs)};
  const KvCache cache{to_instance<Tensor>(key_cache, "key_cache"), to_instance<Tensor>(value_cache, "value_cache")};
  return without_gil([&] { return cached_attention(new_queries, new_keys, new_values, first, rope, cache); });
}

}  // namespace

void bind_ops(nb::module_& module) {
  module.def("add", call_add, required("a"), required("b"), defaulted("out"),
             "a + b, for float32 or int32 tensors of one shape.");
  module.def("argmax", call_argmax, required("x"), nb::kw_only(), defaulted("out"),
             "The int32 index of the largest element along the last axis.");
  module.def("embedding", call_embedding, required("table"), required("ids"),
             "The rows of a table that int32 ids name.");
  module.def("rms_norm", call_rms_norm, required("x"), required("weight"), required("epsilon"),
             "x / sqrt(mean(x * x) + epsilon) * weight along the last axis.");
  module.def("linear", call_linear, required("x"), required("weights"), nb::kw_only(), defaulted("norm"),
             defaulted("gate"), defaulted("residual"),
             "x @ weights.T, after norm=(weight, epsilon), times silu(x @ gate.T), plus residual.");
  module.def("cached_attention", call_cached_attention, required("queries"), required("keys"), required("values"),
             required("position"), nb::kw_only(), required("rope_table"), required("rope_pairs"), required("key_cache"),
             required("value_cache"), "Causal self-attention with RoPE for new tokens, which it adds to the cache.");
}

}  // namespace anymetal::python
