// Functions that MSL's library lacks. The polynomials are minimax fits, with relative errors below 5e-8.
#pragma once
#include <metal_stdlib>
using namespace metal;

// factor * sigmoid(x). It cannot overflow, and is 0 rather than NaN where both are minus infinity.
inline float times_sigmoid(float factor, float x) {
  const float root = exp(-0.5f * fabs(x));  // Its square alone may be subnormal where the result is not.
  const float share = (factor < -FLT_MAX ? -FLT_MAX : factor) / fma(root, root, 1.0f);
  return x < 0.0f ? share * root * root : share;
}

inline float silu(float x) {
  return times_sigmoid(x, x);
}

// erfc(z) * exp(z * z), for z from 0 to 11.
inline float scaled_erfc(float z) {
  const float t = fast::divide(1.0f, fma(0.5f, z, 1.0f));
  const float s = t - 0.5f;
  float sum = fma(-0.0592764914f, s, 0.0484830104f);
  sum = fma(sum, s, 0.0953235626f);
  sum = fma(sum, s, -0.103024997f);
  sum = fma(sum, s, -0.171864599f);
  sum = fma(sum, s, 0.14574194f);
  sum = fma(sum, s, 0.558939099f);
  sum = fma(sum, s, 0.687160969f);
  return t * fma(sum, s, 0.510791361f);
}

inline float error_function(float x) {
  const float z = fmin(fabs(x), 11.0f);
  const float square = z * z;
  if (fabs(x) >= 1.0f) return copysign(1.0f - scaled_erfc(z) * exp(-square), x);
  float sum = fma(7.85377342e-05f, square, -0.0008010171f);
  sum = fma(sum, square, 0.00518832542f);
  sum = fma(sum, square, -0.026853811f);
  sum = fma(sum, square, 0.112835854f);
  sum = fma(sum, square, -0.37612626f);
  return fma(x, fma(sum, square, 0.128379166f), x);
}

// From erfc, because 1 + erf would lose every digit for negative x.
inline float gelu(float x) {
  const float size = fmin(fabs(x), 15.5f);
  const float square = size * size;
  // exp(-square / 2) as a power of two. What rounding takes from the exponent is put back, as it would be magnified.
  const float exponent = -0.5f * M_LOG2E_F * square;
  const float twice_lost =
      fma(exponent, -3.80930866e-9f, fma(exponent, 2.0f * M_LN2_F, square)) + fma(size, size, -square);
  const float tail = scaled_erfc(size * M_SQRT1_2_F) * fma(-0.25f, twice_lost, 0.5f);
  const float dip = size * tail * exp2(exponent);
  return x < 0.0f ? -dip : x - dip;
}
