#include "runtime/command_names.h"

#include "backend/compiler.h"
#include "support/overloaded.h"

namespace anymetal::runtime {

std::string_view name_of(const backend::Command& command) {
  using Name = std::string_view;
  return std::visit(Overloaded{
                        [](const backend::Dispatch& dispatch) { return Name(dispatch.kernel->info().name); },
                        [](const backend::Copy&) { return Name("copy"); },
                        [](const backend::Fill&) { return Name("fill"); },
                        [](const backend::Mirror& mirror) { return Name(mirror.to_device ? "flush" : "invalidate"); },
                        [](const backend::Native& native) { return native.name; },
                        [](const backend::Barrier&) { return Name("barrier"); },
                    },
                    command.action);
}

std::string_view name_of_binding(const backend::Command& command, std::size_t binding) {
  const auto* dispatch = std::get_if<backend::Dispatch>(&command.action);
  if (dispatch == nullptr) return command.bindings[binding].writes ? "target" : "source";
  if (binding < dispatch->parameters) return dispatch->kernel->info().buffers[binding].name;
  return dispatch->indirect && binding == dispatch->parameters ? "indirect" : "uses";
}

std::string_view name_of_hazard(bool earlier_writes, bool later_writes) {
  if (!earlier_writes) return "write after read";
  return later_writes ? "write after write" : "read after write";
}

}  // namespace anymetal::runtime
