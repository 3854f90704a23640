#pragma once

#include "step.h"

namespace anymetal::metal_emulator {

std::shared_ptr<Object> new_compute_encoder(Step& step, bool is_concurrent);

}  // namespace anymetal::metal_emulator
