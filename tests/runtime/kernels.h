#pragma once

#include "anymetal/anymetal.h"

namespace anymetal::testing {

/// One source for most runtime tests, so that they share their compiles.
inline constexpr std::string_view kernels_source = R"(
#include <metal_stdlib>
using namespace metal;

kernel void mix_into(const device uint* source, device uint* target, constant uint& salt,
                     uint i [[thread_position_in_grid]]) {
  target[i] = target[i] * 31 + source[i] + salt;
}

kernel void sum(const device uint* x, device atomic_uint* total, uint i [[thread_position_in_grid]]) {
  atomic_fetch_add_explicit(total, x[i], memory_order_relaxed);
}

kernel void set(device uint* x, constant uint& value, uint i [[thread_position_in_grid]]) { x[i] = value; }

// Takes long enough for the host to run ahead of it.
kernel void slow_copy(const device uint* source, device uint* target, constant uint& rounds) {
  uint noise = rounds;
  for (uint i = 0; i < rounds; ++i) noise = (noise ^ (noise >> 7)) * 1664525u + 1013904223u;
  target[1] = noise;
  target[0] = source[noise == 1 ? 1 : 0];
}
)";

inline Pipeline test_kernel(const Device& device, std::string_view name) {
  static const Module module(kernels_source);
  return device.library(module).pipeline(name);
}

inline constexpr std::uint32_t slow_rounds = 3'000'000;

using Words = std::vector<std::uint32_t>;

}  // namespace anymetal::testing
