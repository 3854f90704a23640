#pragma once

#include <nanobind/nanobind.h>

#include "anymetal/module.h"

namespace anymetal::python {

SourceOptions to_options(nanobind::handle name, nanobind::handle include_dirs, nanobind::handle defines,
                         nanobind::handle fast_math);

/// From the parameters that `Module(...)` and `Device.library(...)` share.
Module to_module(nanobind::handle source, nanobind::handle path, nanobind::handle name, nanobind::handle include_dirs,
                 nanobind::handle defines, nanobind::handle fast_math);

}  // namespace anymetal::python
