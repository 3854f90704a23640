#pragma once

// Include this before any header of Highway's, so that every file agrees on the targets.

// AVX-512 pays only with its int8 dot product, so older AVX-512 machines take the AVX2 code. The kernels keep arrays of
// vectors, which the scalable targets do not allow.
#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS \
  (HWY_AVX3 | HWY_SSE4 | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
