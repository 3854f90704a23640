#pragma once

// metal-cpp relies on Apple's header to bring these in.
#include <TargetConditionals.h>
#include <dispatch/dispatch.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

using CFTimeInterval = double;
