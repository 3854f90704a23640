#pragma once
#include <metal_stdlib>
using namespace metal;

// A compensated sum, whose error does not grow with the number of terms. It starts as `{}`.
struct Total {
  float value;
  float lost;

  void add(float term) {
    const float whole = term + lost;
    const float next = value + whole;
    lost = isfinite(next) ? whole - (next - value) : 0.0f;
    value = next;
  }
};
