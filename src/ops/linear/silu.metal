#include <metal_stdlib>
using namespace metal;

inline float silu(float x) {
  return x / (1.0f + exp(-x));
}
