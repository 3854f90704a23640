// A blocked product. Both inputs are copied into float32 strips in the order that the inner loop reads them, so any
// type and any strides run at one speed.
#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "ops/common/highway.h"
#include "ops/common/tuned.h"
#include "ops/matmul/matmul.h"
#include "support/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/matmul/matmul_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/common/simd-inl.h"
#include "ops/matmul/host_product.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {
namespace {

/// The sums of a patch fill most of the registers.
constexpr std::int64_t patch_rows = lanes == 16 ? 12 : 6;
constexpr std::int64_t patch_columns = 2 * lanes;
/// A strip of this depth stays in the L1 cache. Sums start afresh in each, which keeps a deep product's error small.
constexpr std::int64_t strip_depth = 256;
/// The strips of so many columns stay in the L2 cache while those of the rows pass them.
constexpr std::int64_t pass_columns = 256;
constexpr std::int64_t largest_block = 768;

template <class T>
HWY_INLINE float load_float(const T* source) {
  if constexpr (std::is_same_v<T, float>) {
    return *source;
  } else {
    const auto bits = std::bit_cast<std::uint16_t>(*source);
    return std::is_same_v<T, hwy::float16_t> ? half_to_float(bits) : bfloat_to_float(bits);
  }
}

/// Rows of `a`, or columns of `b`.
template <class T>
struct Lines {
  const T* first;
  std::int64_t count;
  std::int64_t line_step;
  std::int64_t depth_step;
};

/// Fills [strip][term][line of the strip], padded with zeros. It may write `lanes` floats beyond the last strip.
template <std::int64_t width, class T>
void pack_strips(Lines<T> lines, std::int64_t depth, float* HWY_RESTRICT strips) {
  for (std::int64_t line = 0; line < lines.count; line += width, strips += width * depth) {
    const T* source = lines.first + line * lines.line_step;
    const std::int64_t count = std::min(width, lines.count - line);
    if (lines.line_step == 1 && line + ceil_div(width, lanes) * lanes <= lines.count) {
      for (std::int64_t term = 0; term < depth; ++term) {
        for (std::int64_t i = 0; i < width; i += lanes) {
          hn::StoreU(load_floats(source + term * lines.depth_step + i), floats, strips + term * width + i);
        }
      }
      continue;
    }
    if (count < width) std::fill_n(strips, width * depth, 0.0F);
    for (std::int64_t i = 0; i < count; ++i, source += lines.line_step) {
      std::int64_t term = 0;
      for (; lines.depth_step == 1 && term + lanes <= depth; term += lanes) {
        float widened[lanes];
        hn::StoreU(load_floats(source + term), floats, widened);
        for (std::int64_t j = 0; j < lanes; ++j) strips[(term + j) * width + i] = widened[j];
      }
      for (; term < depth; ++term) strips[term * width + i] = load_float(source + term * lines.depth_step);
    }
  }
}

HWY_NOINLINE void multiply_patch(const float* left, const float* right, std::int64_t depth, float* out,
                                 std::int64_t row_step, bool adds) {
  Floats sums[patch_rows][2];
#pragma GCC unroll 12
  for (std::int64_t i = 0; i < patch_rows; ++i) {
    sums[i][0] = sums[i][1] = hn::Zero(floats);
    __builtin_prefetch(out + i * row_step, 1);
    __builtin_prefetch(out + i * row_step + patch_columns - 1, 1);
  }
#pragma GCC unroll 4
  for (std::int64_t term = 0; term < depth; ++term, left += patch_rows, right += patch_columns) {
    const Floats first = load_floats(right);
    const Floats second = load_floats(right + lanes);
#pragma GCC unroll 12
    for (std::int64_t i = 0; i < patch_rows; ++i) {
      const Floats factor = hn::Set(floats, left[i]);
      sums[i][0] = hn::MulAdd(factor, first, sums[i][0]);
      sums[i][1] = hn::MulAdd(factor, second, sums[i][1]);
    }
  }
#pragma GCC unroll 24
  for (std::int64_t i = 0; i < 2 * patch_rows; ++i) {
    float* target = out + i / 2 * row_step + i % 2 * lanes;
    hn::StoreU(adds ? hn::Add(sums[i / 2][i % 2], load_floats(target)) : sums[i / 2][i % 2], floats, target);
  }
}

/// `sums` has room for whole patches.
template <class T>
void multiply_block(Lines<T> rows, Lines<T> columns, std::int64_t depth, float* sums, std::int64_t row_step,
                    float* strips) {
  float* row_strips = strips + pass_columns * strip_depth + lanes;
  for (std::int64_t first = 0; first < depth; first += strip_depth) {
    const std::int64_t terms = std::min(strip_depth, depth - first);
    pack_strips<patch_rows, T>({rows.first + first * rows.depth_step, rows.count, rows.line_step, rows.depth_step},
                               terms, row_strips);
    for (std::int64_t pass = 0; pass < columns.count; pass += pass_columns) {
      const std::int64_t count = std::min(pass_columns, columns.count - pass);
      const T* corner = columns.first + first * columns.depth_step + pass * columns.line_step;
      pack_strips<patch_columns, T>({corner, count, columns.line_step, columns.depth_step}, terms, strips);
      for (std::int64_t row = 0; row < rows.count; row += patch_rows) {
        for (std::int64_t column = 0; column < count; column += patch_columns) {
          multiply_patch(row_strips + row * terms, strips + column * terms, terms,
                         sums + row * row_step + pass + column, row_step, first > 0);
        }
      }
    }
  }
}

template <class Out, class Narrow>
void store_row(const float* sums, std::int64_t count, float scale, Out* out, std::int64_t step, Narrow narrow) {
  if (step == 1) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = narrow(sums[i] * scale);
  } else {
    for (std::int64_t i = 0; i < count; ++i) out[i * step] = narrow(sums[i] * scale);
  }
}

template <class T>
void run_product_of(const cpu::NativeContext& context, const HostProduct& product) {
  const HostProduct::Blocks blocks = product.blocks(context.pool.threads(), patch_rows, patch_columns, largest_block);
  const std::int64_t pitch = blocks.columns + 16;  // A power of two would put a column into one set of the cache.
  // Blocks may be few and long, so threads take them one at a time.
  const std::int64_t tasks = std::min<std::int64_t>(blocks.count, 64 * std::int64_t{context.pool.threads()});
  context.pool.parallel_for(static_cast<std::uint32_t>(tasks), [&](std::int64_t task) {
    const std::int64_t strips = (pass_columns + blocks.rows) * strip_depth + 2 * lanes;
    float* sums = thread_scratch(blocks.rows * pitch + strips);
    for (std::int64_t index = blocks.count * task / tasks; index < blocks.count * (task + 1) / tasks; ++index) {
      const HostProduct::Block block = product.block(blocks, index);
      multiply_block<T>({context.address<T>(0) + block.a, block.rows, product.a.row_step, product.a.column_step},
                        {context.address<T>(1) + block.b, block.columns, product.b.column_step, product.b.row_step},
                        product.depth, sums, pitch, sums + blocks.rows * pitch);
      for (std::int64_t row = 0; row < block.rows; ++row) {
        const auto store = [&]<class Out>(Out* out, auto narrow) {
          store_row(sums + row * pitch, block.columns, product.scale, out + block.out + row * product.out.row_step,
                    product.out.column_step, narrow);
        };
        if (product.result_dtype == DType::Float32) {
          store(context.address<float>(2), std::identity());
        } else {
          store(context.address<std::uint16_t>(2), std::is_same_v<T, hwy::float16_t> ? float_to_half : float_to_bfloat);
        }
      }
    }
  });
}

}  // namespace

void run_product(const cpu::NativeContext& context, const HostProduct& product) {
  if (product.input_dtype == DType::Float16) return run_product_of<hwy::float16_t>(context, product);
  if (product.input_dtype == DType::BFloat16) return run_product_of<hwy::bfloat16_t>(context, product);
  run_product_of<float>(context, product);
}

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anymetal::ops {

HWY_EXPORT(run_product);

bool emit_cpu_matmul(const MatmulProblem& problem) {
  const Shape& shape = problem.out.shape();
  // A vector gains nothing from the copies.
  if (std::min(shape.end()[-2], shape.back()) == 1) return false;
  emit_native<cpu::NativeContext>(problem.out.device(), "matmul",
                                  {{problem.a}, {problem.b}, {problem.out, Access::ReadWrite}},
                                  [product = HostProduct(problem)](const cpu::NativeContext& context) {
                                    HWY_DYNAMIC_DISPATCH(run_product)(context, product);
                                  });
  return true;
}

}  // namespace anymetal::ops
#endif
