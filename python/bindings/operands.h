#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "anymetal/call.h"

// The arguments of a kernel call, by the rules in docs/python.md.
namespace anymetal::python {

/// A tensor or buffer with an overridden access: what `read_only` and `read_write` return.
struct Binding {
  Operand operand;
};

Binding to_binding(nanobind::handle memory, Access access);

/// One operand for each buffer parameter, from positional arguments or one `{index: value}` dict.
std::vector<Operand> to_operands(const KernelInfo& kernel, const nanobind::args& arguments);

struct WholeLaunch {
  Launch launch;
  LaunchTensors tensors = {};
};

/// `others` may hold `indirect` and `uses`.
WholeLaunch to_launch(nanobind::handle threads, nanobind::handle groups, nanobind::handle group_size,
                      nanobind::handle threadgroup_memory, const nanobind::kwargs& others);

}  // namespace anymetal::python
