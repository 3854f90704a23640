// Stands in for the framework's header, with only what metal-cpp takes from it.
#pragma once

#include <TargetConditionals.h>
#include <dispatch/dispatch.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

using CFTimeInterval = double;
