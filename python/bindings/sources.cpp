#include "sources.h"

#include "convert.h"
#include "runtime/metallib.h"
#include "support/fail.h"

namespace anymetal::python {
namespace {

std::string macro_body(nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True ? "1" : "0";
  if (is_integer(value)) return nb::str(nb::int_(value)).c_str();
  if (PyFloat_Check(value.ptr())) return nb::str(value).c_str();
  if (!PyUnicode_Check(value.ptr())) fail_type("each value of defines", "a str, a number or a bool", value);
  return to_text(value, "each value of defines");
}

}  // namespace

SourceOptions to_options(nb::handle name, nb::handle include_dirs, nb::handle defines, nb::handle fast_math) {
  SourceOptions options{.fast_math = to_bool(fast_math, "fast_math")};
  if (!name.is_none()) options.name = to_text(name, "name");
  if (!include_dirs.is_none()) {
    if (!is_list_or_tuple(include_dirs)) fail_type("include_dirs", "a list of paths", include_dirs);
    for (const nb::handle folder : include_dirs) options.include_dirs.push_back(to_path(folder, "each include folder"));
  }
  if (!defines.is_none()) {
    for (const auto [macro, value] : to_dict(defines, "defines")) {
      options.defines[to_text(macro, "each key of defines")] = macro_body(value);
    }
  }
  return options;
}

Module to_module(nb::handle source, nb::handle path, nb::handle name, nb::handle include_dirs, nb::handle defines,
                 nb::handle fast_math) {
  if (source.is_none() == path.is_none()) fail<ArgumentError>("give either the source text or path=");
  const SourceOptions options = to_options(name, include_dirs, defines, fast_math);
  if (!path.is_none()) {
    const std::filesystem::path file = to_path(path, "path");
    return without_gil([&] { return Module::from_file(file, options); });
  }
  if (PyBytes_Check(source.ptr()) || PyByteArray_Check(source.ptr()) || PyMemoryView_Check(source.ptr())) {
    if (!options.include_dirs.empty() || !options.defines.empty() || options.fast_math) {
      fail<ArgumentError>(
          "bytes are a bundle or a Metal library, so include_dirs, defines and fast_math can no longer affect them");
    }
    const nb::bytes immutable(source);
    const std::span bytes(static_cast<const std::byte*>(immutable.data()), immutable.size());
    const bool is_metallib = runtime::is_metallib({immutable.c_str(), immutable.size()});
    const std::string label = !name.is_none() ? options.name : is_metallib ? "<metallib>" : "<bundle>";
    return without_gil([&] { return (is_metallib ? Module::from_metallib : Module::from_bundle)(bytes, label); });
  }
  if (!PyUnicode_Check(source.ptr()))
    fail_type("source", "MSL text or a bundle's bytes (a file goes in path=)", source);
  const std::string text = to_text(source, "source");
  const bool has_extension = text.ends_with(".metal") || text.ends_with(".amlib") || text.ends_with(".metallib");
  if (has_extension && text.find_first_of("\n;") == std::string::npos) {
    fail<ArgumentError>("the source '{}' looks like a file name; pass it as path=", text);
  }
  return without_gil([&] { return Module(text, options); });
}

}  // namespace anymetal::python
