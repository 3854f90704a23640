#include <metal_stdlib>
using namespace metal;

// y = a * x + y, with one thread for each element.
kernel void saxpy(const device float* x [[buffer(0)]], device float* y [[buffer(1)]], constant float& a [[buffer(2)]],
                  uint i [[thread_position_in_grid]]) {
  y[i] = fma(a, x[i], y[i]);
}
