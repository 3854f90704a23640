// Our Metal standard library, in C++17 for the host's compiler and for NVRTC. It includes no C++ standard header, since
// every kernel compiles it.
//
// The user's code goes into `msl`, which stands for MSL's global namespace and hides CUDA's names. What MSL does not
// name is in `anymetal`.
#pragma once

#include "stdlib/atomic.h"
#include "stdlib/conditional.h"
#include "stdlib/geometric.h"
#include "stdlib/integer.h"
#include "stdlib/limits.h"
#include "stdlib/math.h"
#include "stdlib/relational.h"
#include "stdlib/simdgroup.h"
#include "stdlib/types.h"
