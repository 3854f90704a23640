#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "backend/cpu/cpu_backend.h"
#include "ops/attention/cached.h"
#include "ops/common/highway.h"
#include "ops/common/tuned.h"
#include "support/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/attention/cached_cpu.cpp"
#include <hwy/foreach_target.h>

#include "ops/common/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anymetal::ops::HWY_NAMESPACE {
namespace {

constexpr std::int64_t max_head_size = 256;
/// Query heads that share a key and value head are taken together, so that each cache entry is converted once.
constexpr int max_tile_heads = 4;

void store_head(const float* head, std::int64_t size, float* target) {
  std::copy(head, head + size, target);
}

void store_head(const float* head, std::int64_t size, hwy::float16_t* target) {
  for (std::int64_t i = 0; i < size; ++i) reinterpret_cast<std::uint16_t*>(target)[i] = float_to_half(head[i]);
}

/// Turns `count` scores into the numerators of their softmax, and returns the denominator. `scores` has room up to the
/// next multiple of the lanes.
float exponentiate(float* scores, std::int64_t count) {
  const std::int64_t padded = round_up(count, lanes);
  std::fill(scores + count, scores + padded, -std::numeric_limits<float>::infinity());
  Floats largest = hn::Set(floats, std::numeric_limits<float>::lowest());
  for (std::int64_t i = 0; i < padded; i += lanes) largest = hn::Max(load_floats(scores + i), largest);
  largest = hn::MaxOfLanes(floats, largest);
  Floats total = hn::Zero(floats);
  for (std::int64_t i = 0; i < padded; i += lanes) {
    const Floats weights = exp_of_negative(hn::Sub(load_floats(scores + i), largest));
    hn::StoreU(weights, floats, scores + i);
    total = hn::Add(total, weights);
  }
  return sum_of(total);
}

template <class Cached>
class Attention {
 public:
  Attention(const cpu::NativeContext& context, const AttentionArguments& arguments)
      : arguments_(arguments),
        head_size_(arguments.head_size),
        group_heads_(arguments.heads / arguments.kv_heads),
        queries_(context.address<float>(0)),
        keys_(context.address<float>(1)),
        values_(context.address<float>(2)),
        position_(*context.address<std::int32_t>(3)),
        rope_table_(context.address<float>(4)),
        key_cache_(context.address<Cached>(5)),
        value_cache_(context.address<Cached>(6)),
        out_(context.address<float>(7)) {}

  void store(std::int64_t token) const {
    if (!has_place(token)) return;
    float key[max_head_size];
    for (std::int64_t head = 0; head < arguments_.kv_heads; ++head) {
      const std::int64_t target = (head * arguments_.capacity + position_ + token) * head_size_;
      rotate(keys_ + token * arguments_.key_stride + head * head_size_, token, 1, key);
      store_head(key, head_size_, key_cache_ + target);
      store_head(values_ + token * arguments_.value_stride + head * head_size_, head_size_, value_cache_ + target);
    }
  }

  /// Tiles are numbered with the tokens fastest, so that a range of them reads one head of the cache.
  std::int64_t tiles() const { return arguments_.kv_heads * tiles_per_group() * arguments_.tokens; }

  void attend(std::int64_t first_tile, std::int64_t end_tile) const {
    const std::int64_t most_keys = std::clamp<std::int64_t>(position_ + arguments_.tokens, 0, arguments_.capacity);
    const std::unique_ptr<float[]> scores(new float[max_tile_heads * round_up(most_keys, lanes)]);
    for (std::int64_t tile = first_tile; tile < end_tile; ++tile) {
      const std::int64_t token = tile % arguments_.tokens;
      const std::int64_t kv_head = tile / arguments_.tokens / tiles_per_group();
      const std::int64_t in_group = tile / arguments_.tokens % tiles_per_group() * max_tile_heads;
      const std::int64_t head = kv_head * group_heads_ + in_group;
      switch (group_heads_ - in_group) {
        case 1:
          attend_tile<1>(token, head, scores.get());
          break;
        case 2:
          attend_tile<2>(token, head, scores.get());
          break;
        case 3:
          attend_tile<3>(token, head, scores.get());
          break;
        default:
          attend_tile<max_tile_heads>(token, head, scores.get());
      }
    }
  }

 private:
  std::int64_t tiles_per_group() const { return ceil_div(group_heads_, max_tile_heads); }
  bool has_place(std::int64_t token) const { return position_ >= 0 && position_ + token < arguments_.capacity; }

  void rotate(const float* head, std::int64_t token, float scale, float* rotated) const {
    const float* angle = rope_table_ + (position_ + token) * head_size_;
    for (std::int64_t pair = 0; pair < head_size_ / 2; ++pair, angle += 2) {
      const std::int64_t first = pair * arguments_.pair_step;
      const std::int64_t second = first + arguments_.pair_distance;
      rotated[first] = (head[first] * angle[0] - head[second] * angle[1]) * scale;
      rotated[second] = (head[first] * angle[1] + head[second] * angle[0]) * scale;
    }
  }

  template <int heads>
  void attend_tile(std::int64_t token, std::int64_t first_head, float* scores) const {
    float* out = out_ + (token * arguments_.heads + first_head) * head_size_;
    if (!has_place(token)) return std::fill(out, out + heads * head_size_, std::numeric_limits<float>::quiet_NaN());

    float queries[heads][max_head_size];
    const float scale = 1 / std::sqrt(static_cast<float>(head_size_));
    for (int h = 0; h < heads; ++h) {
      rotate(queries_ + token * arguments_.query_stride + (first_head + h) * head_size_, token, scale, queries[h]);
    }
    const std::int64_t keys = position_ + token + 1;
    const std::int64_t stride = round_up(keys, lanes);
    const std::int64_t cache_start = first_head / group_heads_ * arguments_.capacity * head_size_;
    for (std::int64_t key = 0; key < keys; ++key) {
      score_key<heads>(queries, key_cache_ + cache_start + key * head_size_, scores + key, stride);
    }
    float totals[heads];
    for (int h = 0; h < heads; ++h) totals[h] = exponentiate(scores + h * stride, keys);

    constexpr int wide = lanes == 16 ? 4 : 2;
    const Cached* values = value_cache_ + cache_start;
    std::int64_t column = 0;
    for (; column + wide * lanes <= head_size_; column += wide * lanes) {
      mix_values<heads, wide>(scores, stride, totals, values + column, keys, out + column);
    }
    for (; column < head_size_; column += lanes)
      mix_values<heads, 1>(scores, stride, totals, values + column, keys, out + column);
  }

  template <int heads>
  HWY_INLINE void score_key(const float (&queries)[heads][max_head_size], const Cached* key, float* scores,
                            std::int64_t stride) const {
    Floats sums[heads];
#pragma GCC unroll 4
    for (int h = 0; h < heads; ++h) sums[h] = hn::Zero(floats);
    for (std::int64_t column = 0; column < head_size_; column += lanes) {
      const Floats part = load_floats(key + column);
#pragma GCC unroll 4
      for (int h = 0; h < heads; ++h) sums[h] = hn::MulAdd(part, load_floats(queries[h] + column), sums[h]);
    }
#pragma GCC unroll 4
    for (int h = 0; h < heads; ++h) scores[h * stride] = sum_of(sums[h]);
  }

  template <int heads, int vectors>
  HWY_INLINE void mix_values(const float* weights, std::int64_t stride, const float* totals, const Cached* values,
                             std::int64_t keys, float* out) const {
    Floats sums[heads * vectors];
#pragma GCC unroll 16
    for (int i = 0; i < heads * vectors; ++i) sums[i] = hn::Zero(floats);
    for (std::int64_t key = 0; key < keys; ++key, values += head_size_) {
#pragma GCC unroll 16
      for (int i = 0; i < heads * vectors; ++i) {
        sums[i] = hn::MulAdd(load_floats(values + i % vectors * lanes),
                             hn::Set(floats, weights[i / vectors * stride + key]), sums[i]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < heads * vectors; ++i) {
      hn::StoreU(hn::Div(sums[i], hn::Set(floats, totals[i / vectors])), floats,
                 out + i / vectors * head_size_ + i % vectors * lanes);
    }
  }

  AttentionArguments arguments_;
  std::int64_t head_size_;
  std::int64_t group_heads_;
  const float* queries_;
  const float* keys_;
  const float* values_;
  std::int64_t position_;
  const float* rope_table_;
  Cached* key_cache_;
  Cached* value_cache_;
  float* out_;
};

template <class Cached>
void run_with(const cpu::NativeContext& context, const AttentionArguments& arguments) {
  const Attention<Cached> attention(context, arguments);
  context.pool.parallel_ranges(arguments.tokens, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t token = begin; token < end; ++token) attention.store(token);
  });
  context.pool.parallel_ranges(attention.tiles(),
                               [&](std::int64_t begin, std::int64_t end) { attention.attend(begin, end); });
}

}  // namespace

void run_attention(const cpu::NativeContext& context, const AttentionArguments& arguments, DType cached) {
  cached == DType::Float16 ? run_with<hwy::float16_t>(context, arguments) : run_with<float>(context, arguments);
}

}  // namespace anymetal::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anymetal::ops {

HWY_EXPORT(run_attention);

bool emit_cpu_attention(const AttentionProblem& problem) {
  constexpr unsigned most_lanes = 16;
  if (problem.arguments.head_size % most_lanes != 0) return false;
  emit_native<cpu::NativeContext>(
      problem.out.device(), "cached_attention",
      {{problem.queries},
       {problem.keys},
       {problem.values},
       {problem.position},
       {problem.rope_table},
       {problem.cache.keys, Access::ReadWrite},
       {problem.cache.values, Access::ReadWrite},
       {problem.out, Access::ReadWrite}},
      [arguments = problem.arguments, cached = problem.cache.keys.dtype()](const cpu::NativeContext& context) {
        HWY_DYNAMIC_DISPATCH(run_attention)(context, arguments, cached);
      });
  return true;
}

}  // namespace anymetal::ops
#endif
