#pragma once
#include <metal_stdlib>

#include "common/walk.h"
using namespace metal;

struct Offsets {
  long of[walk_operands];
};

inline Offsets offsets_at(constant Walk& walk, uint point) {
  Offsets offsets;
  for (uint i = 0; i < walk_operands; ++i) offsets.of[i] = walk.origins[i];
#pragma unroll 1
  for (uint axis = 0; axis < walk.rank; ++axis) {
    const uint rest = axis + 1 == walk.rank ? 0u : point / walk.extents[axis];
    const long index = long(point - rest * walk.extents[axis]);
    for (uint i = 0; i < walk_operands; ++i) offsets.of[i] += index * walk.strides[axis][i];
    point = rest;
  }
  return offsets;
}
