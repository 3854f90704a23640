#include "anymetal/ops.h"

#include <array>

#include "bindings.h"
#include "op_arguments.h"

namespace anymetal::python {
namespace {

std::optional<Tensor> to_optional_tensor(nb::handle object, std::string_view name) {
  return to_optional<Tensor>(object, name);
}

Tensor call_softmax(nb::handle x, nb::handle axis, nb::handle scale, nb::handle mask, nb::handle out) {
  const SoftmaxOptions options{to_integer(axis, "axis"), to_float(scale, "scale"), to_optional_tensor(mask, "mask")};
  return run(softmax, to_tensor(x), options, to_out(out));
}

Tensor call_rms_norm(nb::handle x, nb::handle weight, nb::handle epsilon, nb::handle out) {
  return run(rms_norm, to_tensor(x), to_optional_tensor(weight, "weight"), to_float(epsilon, "epsilon"), to_out(out));
}

Tensor call_layer_norm(nb::handle x, nb::handle weight, nb::handle bias, nb::handle epsilon, nb::handle out) {
  return run(layer_norm, to_tensor(x), to_optional_tensor(weight, "weight"), to_optional_tensor(bias, "bias"),
             to_float(epsilon, "epsilon"), to_out(out));
}

Tensor call_sample(nb::handle logits, nb::handle uniform, nb::handle temperature, nb::handle top_k, nb::handle top_p,
                   nb::handle out) {
  const SampleOptions options{to_float(temperature, "temperature"), to_integer(top_k, "top_k"),
                              to_float(top_p, "top_p")};
  return run(sample, to_tensor(logits, "logits"), to_tensor(uniform, "uniform"), options, to_out(out));
}

Tensor call_matmul(nb::handle a, nb::handle b, nb::handle out) {
  return run(matmul, to_tensor(a, "a"), to_tensor(b, "b"), to_out(out));
}

Tensor call_embedding(nb::handle table, nb::handle ids, nb::handle out) {
  return run(embedding, to_instance<WeightMatrix>(table, "table"), to_tensor(ids, "ids"), to_out(out));
}

std::optional<RmsNorm> to_norm(nb::handle norm) {
  if (norm.is_none()) return std::nullopt;
  if (!is_list_or_tuple(norm) || nb::len(norm) != 2) fail_type("norm", "the pair (weight, epsilon)", norm);
  return RmsNorm{to_tensor(norm[0], "the weight of norm"), to_float(norm[1], "the epsilon of norm")};
}

Tensor call_linear(nb::handle x, nb::handle weights, nb::handle norm, nb::handle gate, nb::handle residual,
                   nb::handle out) {
  const LinearOptions options{.norm = to_norm(norm),
                              .gate = to_optional<WeightMatrix>(gate, "gate"),
                              .residual = to_optional_tensor(residual, "residual")};
  return run(linear, to_tensor(x), to_instance<WeightMatrix>(weights, "weights"), options, to_out(out));
}

Window to_window(nb::handle stride, nb::handle padding, nb::handle dilation) {
  return {to_axes(stride, "stride").value_or(Shape{}), to_padding(padding, "padding"),
          to_integers(dilation, "dilation")};
}

Tensor call_conv(nb::handle x, nb::handle weight, nb::handle bias, nb::handle stride, nb::handle padding,
                 nb::handle dilation, nb::handle groups, nb::handle out) {
  const ConvOptions options{to_optional_tensor(bias, "bias"), to_window(stride, padding, dilation),
                            to_integer(groups, "groups")};
  return run(conv, to_tensor(x), to_tensor(weight, "weight"), options, to_out(out));
}

template <auto op>
Tensor call_pool(nb::handle x, nb::handle size, nb::handle stride, nb::handle padding, nb::handle dilation,
                 nb::handle out) {
  return run(op, to_tensor(x), to_integers(size, "size"), to_window(stride, padding, dilation), to_out(out));
}

Tensor call_avg_pool(nb::handle x, nb::handle size, nb::handle stride, nb::handle padding, nb::handle dilation,
                     nb::handle count_padding, nb::handle out) {
  return run(avg_pool, to_tensor(x), to_integers(size, "size"), to_window(stride, padding, dilation),
             to_bool(count_padding, "count_padding"), to_out(out));
}

RopePairs to_rope_pairs(nb::handle object, std::string_view name) {
  static constexpr std::array<std::string_view, 2> names{"halves", "adjacent"};
  return to_enum<RopePairs>(object, names, name);
}

Tensor call_rope(nb::handle x, nb::handle cos, nb::handle sin, nb::handle pairs, nb::handle out) {
  return run(rope, to_tensor(x), to_tensor(cos, "cos"), to_tensor(sin, "sin"), to_rope_pairs(pairs, "pairs"),
             to_out(out));
}

Tensor call_attention(nb::handle queries, nb::handle keys, nb::handle values, nb::handle mask, nb::handle causal,
                      nb::handle scale, nb::handle out) {
  const AttentionOptions options{to_optional_tensor(mask, "mask"), to_bool(causal, "causal"),
                                 scale.is_none() ? std::nullopt : std::optional(to_float(scale, "scale"))};
  return run(attention, to_tensor(queries, "queries"), to_tensor(keys, "keys"), to_tensor(values, "values"), options,
             to_out(out));
}

Tensor call_cached_attention(nb::handle queries, nb::handle keys, nb::handle values, nb::handle position,
                             nb::handle rope_table, nb::handle rope_pairs, nb::handle key_cache,
                             nb::handle value_cache) {
  return run(cached_attention, to_tensor(queries, "queries"), to_tensor(keys, "keys"), to_tensor(values, "values"),
             to_tensor(position, "position"),
             Rope{to_tensor(rope_table, "rope_table"), to_rope_pairs(rope_pairs, "rope_pairs")},
             KvCache{to_tensor(key_cache, "key_cache"), to_tensor(value_cache, "value_cache")});
}

void bind_norms(nb::module_& module) {
  module.def("softmax", call_softmax, required("x"), required("axis") = -1, nb::kw_only(), required("scale") = 1.0,
             defaulted("mask"), defaulted("out"),
             "softmax(x * scale + mask). A bool mask keeps what is True, and a row with nothing left gives zeros.");
  module.def("rms_norm", call_rms_norm, required("x"), defaulted("weight"), required("epsilon") = 1e-5, nb::kw_only(),
             defaulted("out"), "x / sqrt(mean(x * x) + epsilon) * weight along the last axis.");
  module.def("layer_norm", call_layer_norm, required("x"), defaulted("weight"), defaulted("bias"),
             required("epsilon") = 1e-5, nb::kw_only(), defaulted("out"),
             "(x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias along the last axis.");
  module.def("sample", call_sample, required("logits"), required("uniform"), nb::kw_only(),
             required("temperature") = 1.0, required("top_k") = 0, required("top_p") = 1.0, defaulted("out"),
             "An index drawn from the softmax of each row, by a number in [0, 1) for each; -1 where there is none.");
}

void bind_products(nb::module_& module) {
  module.def("matmul", call_matmul, required("a"), required("b"), defaulted("out"),
             "a @ b, whose leading axes broadcast.");
  bound_class<Tensor>().def(
      "__matmul__", [](nb::handle self, nb::handle other) { return call_matmul(self, other, nb::none()); },
      required("other"));
  bound_class<Tensor>().def(
      "__imatmul__",
      [](nb::handle self, nb::handle other) {
        call_matmul(self, other, self);
        return nb::borrow(self);
      },
      required("other"));
  module.def("embedding", call_embedding, required("table"), required("ids"), nb::kw_only(), defaulted("out"),
             "The rows of a table that ids name.");
  module.def("linear", call_linear, required("x"), required("weights"), nb::kw_only(), defaulted("norm"),
             defaulted("gate"), defaulted("residual"), defaulted("out"),
             "x @ weights.T, after norm=(weight, epsilon), times silu(x @ gate.T), plus residual.");
}

void bind_windows(nb::module_& module) {
  module.def("conv", call_conv, required("x"), required("weight"), defaulted("bias"), nb::kw_only(),
             defaulted("stride"), required("padding") = 0, required("dilation") = 1, required("groups") = 1,
             defaulted("out"),
             "The convolution of (batch, channels, ...) with (filters, channels / groups, ...), as in PyTorch.");
  for (const auto& [name, call] :
       {std::pair("max_pool", &call_pool<max_pool>), std::pair("sum_pool", &call_pool<sum_pool>)}) {
    module.def(name, call, required("x"), required("size"), nb::kw_only(), defaulted("stride"), required("padding") = 0,
               required("dilation") = 1, defaulted("out"),
               "Pools (batch, channels, ...). The stride defaults to the size.");
  }
  module.def("avg_pool", call_avg_pool, required("x"), required("size"), nb::kw_only(), defaulted("stride"),
             required("padding") = 0, required("dilation") = 1, required("count_padding") = true, defaulted("out"),
             "Pools (batch, channels, ...). The stride defaults to the size.");
}

void bind_attention(nb::module_& module) {
  module.def("rope", call_rope, required("x"), required("cos"), required("sin"), nb::kw_only(),
             required("pairs") = "halves", defaulted("out"),
             "Rotates pairs of the last axis by the angles that have these cosines and sines.");
  module.def(
      "rotate_half", [](nb::handle x, nb::handle out) { return run(rotate_half, to_tensor(x), to_out(out)); },
      required("x"), nb::kw_only(), defaulted("out"), "Turns the halves (a, b) of the last axis into (-b, a).");
  module.def("attention", call_attention, required("queries"), required("keys"), required("values"), nb::kw_only(),
             defaulted("mask"), required("causal") = false, defaulted("scale"), defaulted("out"),
             "Attention over (..., heads, tokens, head_size). With causal, the last query is at the last key.");
  module.def("cached_attention", call_cached_attention, required("queries"), required("keys"), required("values"),
             required("position"), nb::kw_only(), required("rope_table"), required("rope_pairs"), required("key_cache"),
             required("value_cache"), "Causal self-attention with RoPE for new tokens, which it adds to the cache.");
}

}  // namespace

void bind_ops(nb::module_& module) {
  bind_norms(module);
  bind_products(module);
  bind_windows(module);
  bind_attention(module);
}

}  // namespace anymetal::python
