#include <metal_stdlib>
using namespace metal;

template <class T>
kernel void add(const device T* a, const device T* b, device T* out, uint i [[thread_position_in_grid]]) {
  out[i] = a[i] + b[i];
}

template [[host_name("add_float32")]] kernel void add<float>(const device float*, const device float*, device float*,
                                                             uint);
// Unsigned, so that overflow wraps.
template [[host_name("add_int32")]] kernel void add<uint>(const device uint*, const device uint*, device uint*, uint);
