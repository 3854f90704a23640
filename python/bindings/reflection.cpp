#include "anymetal/reflection.h"

#include <fmt/core.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "anymetal/bundle.h"
#include "bindings.h"
#include "convert.h"
#include "support/overloaded.h"

namespace anymetal::python {
namespace {

std::string_view kind_of(const TypeLayout& type) {
  constexpr std::array names{"scalar", "vector", "array", "struct", "opaque"};
  return names.at(static_cast<std::size_t>(type.kind));
}

nb::object scalar_of(const TypeLayout& type) {
  const bool has_one = type.kind == TypeLayout::Kind::Scalar || type.kind == TypeLayout::Kind::Vector;
  return has_one ? nb::cast(name_of(type.scalar)) : nb::none();
}

std::string_view space_of(const ParameterInfo& parameter) {
  constexpr std::array names{"device", "constant", "threadgroup"};
  return names.at(static_cast<std::size_t>(parameter.space));
}

std::string declaration_of(const ParameterInfo& parameter) {
  const bool is_const = !parameter.writable && parameter.space != AddressSpace::Constant;
  return fmt::format("{}{} {}{} {}", is_const ? "const " : "", space_of(parameter), parameter.type.name,
                     parameter.is_reference ? '&' : '*', parameter.name);
}

nb::object from_value(const Value& value) {
  return std::visit(Overloaded{
                        [](const Value::List& lanes) -> nb::object {
                          nb::list list;
                          for (const Value& lane : lanes) list.append(from_value(lane));
                          return list;
                        },
                        [](const Value::Record& /*no constant is a struct*/) -> nb::object { return nb::none(); },
                        [](auto number) -> nb::object { return nb::cast(number); },
                    },
                    value.data());
}

nb::dict constants_of(const BundleEntry& entry) {
  nb::dict constants;
  for (const Constant& constant : entry.constants) {
    constants[std::get<std::string>(constant.key).c_str()] = from_value(constant.value);
  }
  return constants;
}

/// Adds `file`, `line` and a repr, for something that is declared in the source.
template <class Info>
nb::class_<Info> bind_declared(nb::module_& module, const char* name) {
  return nb::class_<Info>(module, name, nb::is_final())
      .def_ro("name", &Info::name)
      .def_prop_ro("file", [](const Info& info) { return from_file_name(info.location.file); })
      .def_prop_ro("line", [](const Info& info) { return info.location.line; })
      .def("__repr__", [name](const Info& info) { return fmt::format("<{} {}>", name, info.name); });
}

}  // namespace

void bind_reflection(nb::module_& module) {
  nb::class_<TypeLayout>(module, "TypeLayout", nb::is_final())
      .def_prop_ro("kind", kind_of)
      .def_ro("name", &TypeLayout::name)
      .def_ro("size", &TypeLayout::size)
      .def_ro("alignment", &TypeLayout::alignment)
      .def_prop_ro("scalar", scalar_of)
      .def_ro("count", &TypeLayout::count)
      .def_ro("fields", &TypeLayout::fields)
      .def("__repr__", [](const TypeLayout& type) { return fmt::format("<TypeLayout {}>", type.name); });

  nb::class_<FieldLayout>(module, "FieldLayout", nb::is_final())
      .def_ro("name", &FieldLayout::name)
      .def_ro("offset", &FieldLayout::offset)
      .def_ro("type", &FieldLayout::type)
      .def("__repr__", [](const FieldLayout& field) {
        return fmt::format("<FieldLayout {} {} at {}>", field.type.name, field.name, field.offset);
      });

  nb::class_<ParameterInfo>(module, "ParameterInfo", nb::is_final())
      .def_ro("name", &ParameterInfo::name)
      .def_ro("index", &ParameterInfo::index)
      .def_prop_ro("space", space_of)
      .def_ro("writable", &ParameterInfo::writable)
      .def_ro("is_reference", &ParameterInfo::is_reference)
      .def_ro("type", &ParameterInfo::type)
      .def_prop_ro("declaration", declaration_of)
      .def("__repr__",
           [](const ParameterInfo& self) { return fmt::format("<ParameterInfo {}>", declaration_of(self)); });

  bind_declared<KernelInfo>(module, "KernelInfo")
      .def_ro("buffers", &KernelInfo::buffers)
      .def_ro("threadgroup", &KernelInfo::threadgroup);

  bind_declared<FunctionConstantInfo>(module, "FunctionConstantInfo")
      .def_ro("index", &FunctionConstantInfo::index)
      .def_ro("type", &FunctionConstantInfo::type);

  nb::class_<BundleEntry>(module, "BundleEntry", nb::is_final(), "One kernel of a bundle, compiled for one target.")
      .def_ro("kernel", &BundleEntry::kernel)
      .def_prop_ro("constants", constants_of)
      .def_ro("target", &BundleEntry::target)
      .def_ro("platform", &BundleEntry::platform)
      .def_ro("features", &BundleEntry::features)
      .def_ro("compiler", &BundleEntry::compiler)
      .def_ro("fast_math", &BundleEntry::fast_math)
      .def_ro("code_bytes", &BundleEntry::code_bytes)
      .def("__repr__",
           [](const BundleEntry& self) { return fmt::format("<BundleEntry {} for {}>", self.kernel, self.target); });
}

}  // namespace anymetal::python
