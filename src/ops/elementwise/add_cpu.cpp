#include <algorithm>
#include <array>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "backend/cpu/cpu_backend.h"
#include "ops/elementwise/formulas.h"
#include "runtime/command_sink.h"

namespace anymetal::ops {
namespace {

/// More than one core's share of any cache. What the system reports is that of a whole socket.
constexpr std::size_t beyond_caches = 32 << 20;

/// Writes past the caches, which saves reading the result's memory first. Returns where it stopped.
template <class T>
std::int64_t add_streaming([[maybe_unused]] const T* a, [[maybe_unused]] const T* b, [[maybe_unused]] T* out,
                           std::int64_t i, [[maybe_unused]] std::int64_t end) {
#ifdef __SSE2__
  if constexpr (std::is_same_v<T, float>) {
    for (; i < end && reinterpret_cast<std::uintptr_t>(out + i) % 64 != 0; ++i) out[i] = a[i] + b[i];
    for (; i + 4 <= end; i += 4) _mm_stream_ps(out + i, _mm_loadu_ps(a + i) + _mm_loadu_ps(b + i));
    _mm_sfence();
  }
#endif
  return i;
}

template <class T>
void add_on_cpu(const cpu::NativeContext& context, std::int64_t size) {
  const auto add_range = [&](std::int64_t begin, std::int64_t end) {
    const T* a = context.address<T>(0);
    const T* b = context.address<T>(1);
    T* out = context.address<T>(2);
    if (3 * sizeof(T) * static_cast<std::size_t>(size) > beyond_caches && out != a && out != b)
      begin = add_streaming(a, b, out, begin, end);
    for (std::int64_t i = begin; i < end; ++i) out[i] = a[i] + b[i];
  };
  constexpr std::int64_t parallel_size = 1 << 14;
  size < parallel_size ? add_range(0, size) : context.pool.parallel_ranges(size, add_range);
}

}  // namespace

bool encode_cpu_add(const Encoder& encoder, const tensor::Formula& formula, std::span<const Buffer> buffers) {
  const std::vector<Tensor>& inputs = formula.inputs();
  const tensor::Formula::Term& sum = formula.terms().back();
  const auto& [out, value] = formula.stores().front();
  const bool is_one_sum = sum.function == "add" && formula.stores().size() == 1 && value == inputs.size() &&
                          formula.terms().size() == inputs.size() + 1;
  if (!is_one_sum || (sum.dtype != DType::Float32 && sum.dtype != DType::Int32) || !out.is_contiguous() ||
      !std::ranges::all_of(inputs, &Tensor::is_contiguous)) {
    return false;
  }
  const std::array<runtime::NativeOperand, 3> operands{{{buffers[sum.arguments[0]], Access::Read},
                                                        {buffers[sum.arguments[1]], Access::Read},
                                                        {buffers.back(), Access::ReadWrite}}};
  const auto add = sum.dtype == DType::Float32 ? add_on_cpu<float> : add_on_cpu<std::uint32_t>;
  runtime::encode_native(encoder, operands,
                         {[add, size = out.size()](const backend::NativeContext& context) {
                            add(static_cast<const cpu::NativeContext&>(context), size);
                          },
                          "add"});
  return true;
}

}  // namespace anymetal::ops
