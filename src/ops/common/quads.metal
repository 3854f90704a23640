// Moves four neighbouring floating elements at once. Memory reaches its full speed only with such wide accesses.
#pragma once
#include "common/elements.metal"

// `index` counts elements, and names an address that is a multiple of the size of four.
inline float4 load_quad(const device uchar* memory, long index, int type) {
  if (type == type_float16) return float4(load_as<half4>(memory + 2 * index, 0));
  if (type == type_bfloat16) return as_type<float4>(uint4(load_as<ushort4>(memory + 2 * index, 0)) << 16);
  return load_as<float4>(memory + 4 * index, 0);
}

inline void store_quad(device uchar* memory, long index, int type, float4 quad) {
  if (type == type_float16) return store_as(memory + 2 * index, 0, half4(quad));
  if (type == type_bfloat16) return store_as(memory + 2 * index, 0, bfloat4(quad));
  store_as(memory + 4 * index, 0, quad);
}

inline float sum_of(float4 quad) {
  return (quad.x + quad.y) + (quad.z + quad.w);
}
