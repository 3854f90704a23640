#include "anymetal/llm.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>

#include "bindings.h"
#include "convert.h"
#include "interpreter.h"
#include "models/files/gguf.h"
#include "support/fail.h"
#include "support/overloaded.h"

namespace anymetal::python {
namespace {

using llm::Config;
using llm::Context;
using llm::Model;
using llm::Token;
using Logits = nb::ndarray<nb::numpy, float>;

std::vector<Token> to_tokens(nb::handle ids) {
  if (PySequence_Check(ids.ptr()) == 0 || nb::isinstance<nb::str>(ids) || nb::isinstance<nb::bytes>(ids)) {
    fail_type("ids", "a sequence of token ids", ids);
  }
  std::vector<Token> tokens;
  for (const nb::handle element : ids) {
    const std::int64_t id = to_integer(element, "a token id");
    if (!std::in_range<Token>(id)) {
      fail<ArgumentError>("the token at index {} is {}, which is outside every vocabulary", tokens.size(), id);
    }
    tokens.push_back(static_cast<Token>(id));
  }
  return tokens;
}

Logits to_array(std::vector<float> values, std::initializer_list<std::size_t> shape) {
  auto owned = std::make_unique<std::vector<float>>(std::move(values));
  const nb::capsule owner(owned.get(), [](void* vector) noexcept { delete static_cast<std::vector<float>*>(vector); });
  return {owned.release()->data(), shape, owner};
}

/// As PyErr_Fetch gives it. It is restored once the GIL is back.
struct PythonHasRaised : std::exception {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
};

Model load_model(nb::handle path, nb::handle device, nb::handle quantize, nb::handle on_progress) {
  const std::filesystem::path file = to_path(path, "path");
  const Device target = to_instance<Device>(device, "device");
  llm::LoadOptions options;
  if (!quantize.is_none()) options.quantize = weight_format_from_name(to_text(quantize, "quantize"));
  options.on_progress = [on_progress](std::size_t done, std::size_t total) {
    PythonHasRaised raised;
    with_python([&] {
      if (PyErr_CheckSignals() == 0 && !on_progress.is_none()) {
        Py_XDECREF(PyObject_CallFunction(on_progress.ptr(), "nn", done, total));
      }
      PyErr_Fetch(&raised.type, &raised.value, &raised.traceback);
    });
    if (raised.type != nullptr) throw PythonHasRaised(raised);
  };
  try {
    return without_gil([&] { return Model::load(file, target, options); });
  } catch (const PythonHasRaised& raised) {
    PyErr_Restore(raised.type, raised.value, raised.traceback);
    throw nb::python_error();
  }
}

nb::object from_setting(const llm::Metadata::Scalar& value) {
  return std::visit(Overloaded{[](llm::Metadata::Skipped) { return nb::object(nb::none()); },
                               [](const std::string& text) { return nb::object(nb::bytes(text.data(), text.size())); },
                               [](auto number) { return nb::cast(number); }},
                    value);
}

nb::dict read_gguf_settings(nb::handle path) {
  const std::filesystem::path file = to_path(path, "path");
  const llm::Metadata metadata = without_gil([&] { return llm::read_gguf_settings(file); });
  nb::dict settings;
  for (const auto& [key, value] : metadata.values()) {
    nb::list elements;
    const auto* list = std::get_if<llm::Metadata::List>(&value);
    for (const auto& element : list != nullptr ? std::span(*list) : std::span<const llm::Metadata::Scalar>())
      elements.append(from_setting(element));
    settings[from_file_name(key)] = list != nullptr ? elements : from_setting(std::get<llm::Metadata::Scalar>(value));
  }
  return settings;
}

Context make_context(const Model& model, nb::handle capacity, nb::handle cache_dtype, nb::handle prefill_chunk,
                     nb::handle temperature, nb::handle top_k, nb::handle top_p, nb::handle seed,
                     nb::handle run_ahead) {
  llm::ContextOptions options;
  if (!capacity.is_none()) options.capacity = to_integer(capacity, "capacity");
  if (!cache_dtype.is_none()) options.cache_dtype = dtype_from_name(to_text(cache_dtype, "cache_dtype"));
  options.prefill_chunk = to_integer(prefill_chunk, "prefill_chunk");
  options.sampling.temperature = to_float(temperature, "temperature");
  options.sampling.top_k = to_integer(top_k, "top_k");
  options.sampling.top_p = to_float(top_p, "top_p");
  if (!seed.is_none()) options.sampling.seed = to_size(seed, "seed");
  if (!run_ahead.is_none()) options.run_ahead = to_bool(run_ahead, "run_ahead");
  return without_gil([&] { return Context(model, options); });
}

void append(const Context& context, nb::handle ids) {
  const std::vector<Token> tokens = to_tokens(ids);
  without_gil([&] { context.append(tokens); });
}

Logits evaluate(const Context& context, nb::handle ids) {
  const std::vector<Token> tokens = to_tokens(ids);
  const auto vocabulary = static_cast<std::size_t>(context.model().config().vocabulary_size);
  return to_array(without_gil([&] { return context.evaluate(tokens); }), {tokens.size(), vocabulary});
}

Logits last_logits(const Context& context) {
  const auto vocabulary = static_cast<std::size_t>(context.model().config().vocabulary_size);
  return to_array(without_gil([&] { return context.logits(); }), {vocabulary});
}

void bind_config(nb::module_& module) {
  nb::class_<Config>(module, "ModelConfig", nb::is_final(), "The shape and settings of a language model.")
      .def_ro("vocabulary_size", &Config::vocabulary_size)
      .def_ro("hidden_size", &Config::hidden_size)
      .def_ro("feed_forward_size", &Config::feed_forward_size)
      .def_ro("layers", &Config::layers)
      .def_ro("heads", &Config::heads)
      .def_ro("kv_heads", &Config::kv_heads)
      .def_ro("head_size", &Config::head_size)
      .def_ro("context_length", &Config::context_length)
      .def_ro("sliding_window", &Config::sliding_window)
      .def_ro("has_attention_bias", &Config::has_attention_bias)
      .def_ro("has_head_norms", &Config::has_head_norms)
      .def_ro("rope_gain", &Config::rope_gain)
      .def_ro("norm_epsilon", &Config::norm_epsilon)
      .def_ro("tied_embeddings", &Config::tied_embeddings)
      .def_ro("rope_frequencies", &Config::rope_frequencies, "Radians per position for each pair of a head.")
      .def_ro("end_tokens", &Config::end_tokens);
}

void bind_context(nb::module_& module) {
  nb::class_<Context>(module, "ModelContext", nb::is_final(),
                      "One sequence of token ids over a model, with its own KV cache and sampler.")
      .def_prop_ro("capacity", &Context::capacity)
      .def_prop_ro("cache_dtype", [](const Context& self) { return name_of(self.cache_dtype()); })
      .def_prop_ro("length", [](const Context& self) { return without_gil([&] { return self.length(); }); })
      .def_prop_ro(
          "step_statistics", [](const Context& self) { return without_gil([&] { return self.step_statistics(); }); },
          "Of the compiled program that decodes one token.")
      .def("append", append, required("ids"), "Adds tokens to the sequence.")
      .def("evaluate", evaluate, required("ids"), "Adds tokens, and returns the logits that follow each of them.")
      .def("logits", last_logits, "The logits that follow the last token.")
      .def("next", &Context::next, ReleaseGil(), "Samples the next token, adds it to the sequence and returns it.")
      .def("reset", &Context::reset, ReleaseGil(), "Empties the sequence.");
}

}  // namespace

void bind_llm(nb::module_& module) {
  bind_config(module);
  bind_context(module);
  module.def("read_gguf_settings", read_gguf_settings, required("path"), "By key. Text comes as bytes.");
  nb::class_<Model>(module, "ModelWeights", nb::is_final(), "What anymetal.llm.Model wraps.")
      .def_static("load", load_model, required("path"), required("device"), required("quantize"),
                  defaulted("on_progress"))
      .def_prop_ro("config", [](const Model& self) { return self.config(); })
      .def_prop_ro("device", &Model::device)
      .def_prop_ro("quantized", &Model::is_quantized)
      .def_prop_ro("weight_bytes", &Model::weight_bytes)
      .def("context", make_context, required("capacity"), required("cache_dtype"), required("prefill_chunk"),
           required("temperature"), required("top_k"), required("top_p"), required("seed"), defaulted("run_ahead"));
}

}  // namespace anymetal::python
