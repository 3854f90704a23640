#pragma once

#include "backend/registry.h"

namespace anymetal::metal {

backend::Driver driver();

}  // namespace anymetal::metal
