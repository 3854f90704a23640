#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/cuda/driver_api.h"

// The part of cuBLASLt's interface that we use. tests/runtime/cuda_abi_test.cpp checks it against cublasLt.h.
namespace anymetal::cuda::lt {

struct Handle;
struct Operation;
struct Layout;
struct Preference;

inline constexpr int type_float32 = 0;
inline constexpr int type_float16 = 2;
inline constexpr int type_bfloat16 = 14;
inline constexpr int compute_float32 = 68;
inline constexpr int attribute_transpose_a = 3;
inline constexpr int attribute_transpose_b = 4;
inline constexpr int transposed = 1;
inline constexpr int layout_batch_count = 5;
inline constexpr int layout_batch_stride = 6;
inline constexpr int preference_max_workspace = 1;
inline constexpr int preference_reduction_schemes = 3;
inline constexpr int preference_alignment_a = 5;
inline constexpr int preference_alignment_b = 6;
inline constexpr int preference_alignment_c = 7;
inline constexpr int preference_alignment_d = 8;
inline constexpr std::uint32_t reduce_in_compute_type = 2;

struct Algorithm {
  std::uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

/// Each function returns 0 on success.
struct Api {
  const char* (*status_text)(int);
  int (*create)(Handle**);
  int (*destroy)(Handle*);
  int (*operation_create)(Operation**, int compute_type, int scale_type);
  int (*operation_destroy)(Operation*);
  int (*operation_set)(Operation*, int attribute, const void*, std::size_t);
  int (*layout_create)(Layout**, int type, std::uint64_t rows, std::uint64_t columns, std::int64_t leading);
  int (*layout_destroy)(Layout*);
  int (*layout_set)(Layout*, int attribute, const void*, std::size_t);
  int (*preference_create)(Preference**);
  int (*preference_destroy)(Preference*);
  int (*preference_set)(Preference*, int attribute, const void*, std::size_t);
  int (*heuristic)(Handle*, Operation*, Layout* a, Layout* b, Layout* c, Layout* d, Preference*, int wanted, Heuristic*,
                   int* found);
  int (*matmul)(Handle*, Operation*, const void* alpha, const void* a, Layout*, const void* b, Layout*,
                const void* beta, const void* c, Layout*, void* d, Layout*, const Algorithm*, void* workspace,
                std::size_t workspace_bytes, StreamObject*);
};

}  // namespace anymetal::cuda::lt
