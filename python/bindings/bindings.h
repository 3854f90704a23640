#pragma once

#include <nanobind/nanobind.h>

// The parts of the module. Their types are in python/anymetal/_core.pyi.
namespace anymetal::python {

void bind_reflection(nanobind::module_& module);
void bind_kernels(nanobind::module_& module);
void bind_pipeline_call();
void bind_strict(nanobind::module_& module);
void bind_device(nanobind::module_& module);
void bind_capture(nanobind::module_& module);
void bind_buffer(nanobind::module_& module);
void bind_imports(nanobind::module_& module);
void bind_mapping(nanobind::module_& module);
void bind_events(nanobind::module_& module);
void bind_commands(nanobind::module_& module);
void bind_queue(nanobind::module_& module);
void bind_tensor(nanobind::module_& module);
void bind_dlpack(nanobind::module_& module);
void bind_memory_scope(nanobind::module_& module);
void bind_planner(nanobind::module_& module);
void bind_weights(nanobind::module_& module);
void bind_views(nanobind::module_& module);
void bind_elementwise(nanobind::module_& module);
void bind_array_ops(nanobind::module_& module);
void bind_ops(nanobind::module_& module);
void bind_program(nanobind::module_& module);
void bind_llm(nanobind::module_& module);

}  // namespace anymetal::python
