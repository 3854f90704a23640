#include "buffer_arguments.h"

#include "convert.h"
#include "runtime/options.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

/// By bit.
constexpr std::array<std::string_view, 4> usage_names{"transfer", "dispatch", "indirect", "mapping"};

Usage usage_at(std::size_t bit) {
  return static_cast<Usage>(1U << bit);
}

Usage to_usage(nb::handle object) {
  if (PyUnicode_Check(object.ptr())) return usage_at(to_index(object, usage_names, "usage"));
  if (!is_list_or_tuple(object) && !PyAnySet_Check(object.ptr())) fail_type("usage", "a str or a set of them", object);
  Usage usage{};
  for (const nb::handle name : object) usage = usage | usage_at(to_index(name, usage_names, "usage"));
  return usage;
}

/// What allocations and imports have in common.
template <class Options>
void take_common_options(const nb::kwargs& keywords, Options& options) {
  if (const nb::object usage = take_keyword(keywords, "usage"); !usage.is_none()) options.usage = to_usage(usage);
  if (const nb::object access = take_keyword(keywords, "access"); !access.is_none()) {
    options.access = to_enum<AllowedAccess>(access, access_names, "access");
  }
  if (const nb::object label = take_keyword(keywords, "label"); !label.is_none())
    options.label = to_text(label, "label");
}

}  // namespace

Buffer to_buffer(nb::handle object, std::string_view name) {
  if (const auto* buffer = instance_if<Buffer>(object)) return *buffer;
  const auto* tensor = instance_if<Tensor>(object);
  if (tensor == nullptr) fail_type(name, "a buffer or a tensor", object);
  if (!tensor->is_contiguous()) {
    fail<ArgumentError>("{} must be contiguous, but shape {} has strides {}", name, to_string(tensor->shape()),
                        to_string(tensor->strides()));
  }
  return tensor->buffer();
}

nb::object from_usage(Usage usage) {
  nb::list names;
  for (std::size_t bit = 0; bit < usage_names.size(); ++bit) {
    if (includes(usage, usage_at(bit))) names.append(from_enum(bit, usage_names));
  }
  return nb::frozenset(names);
}

BufferOptions to_buffer_options(nb::handle storage, const nb::kwargs& keywords, std::string_view function) {
  BufferOptions options;
  if (!storage.is_none()) options.storage = to_enum<Storage>(storage, runtime::storage_names, "storage");
  const auto take_flag = [&](const char* name, bool& flag) {
    if (const nb::object given = take_keyword(keywords, name); !given.is_none()) flag = to_bool(given, name);
  };
  take_flag("device_local", options.device_local);
  take_flag("host_visible", options.host_visible);
  take_flag("coherent", options.coherent);
  take_flag("cached", options.cached);
  take_common_options(keywords, options);
  refuse_keywords(keywords, function, "storage, device_local, host_visible, coherent, cached, usage, access and label");
  return options;
}

ImportOptions to_import_options(const nb::kwargs& keywords, std::string_view function, AllowedAccess by_default) {
  ImportOptions options{.access = by_default};
  take_common_options(keywords, options);
  refuse_keywords(keywords, function, "usage, access and label");
  return options;
}

}  // namespace anymetal::python
