#pragma once

#include <cstdint>

namespace anymetal::ops {

#include "ops/sample/arguments.h"

/// `sample` for one row, on the host.
std::int32_t sample_row(const float* logits, float uniform, const SampleArguments& arguments);

}  // namespace anymetal::ops
