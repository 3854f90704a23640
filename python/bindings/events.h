#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "anymetal/event.h"

namespace anymetal::python {

/// One `(event, value)` pair, or a list of them.
std::vector<TimePoint> to_time_points(nanobind::handle object, std::string_view name);

}  // namespace anymetal::python
