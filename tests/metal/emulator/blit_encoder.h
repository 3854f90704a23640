#pragma once

#include "step.h"

namespace anymetal::metal_emulator {

/// Its commands may run in any order.
std::shared_ptr<Object> new_blit_encoder(Step& step);

}  // namespace anymetal::metal_emulator
