#include <fmt/core.h>

#include "anymetal/ops.h"
#include "backend/cpu/cpu_backend.h"
#include "ops/common/checks.h"
#include "ops/common/kernels.h"
#include "ops/common/tuned.h"

namespace anymetal {
namespace {

struct AddProblem {
  Tensor a;
  Tensor b;
  Tensor out;
};

template <class T>
void add_on_cpu(const cpu::NativeContext& context, std::int64_t size) {
  const auto add_range = [&](std::int64_t begin, std::int64_t end) {
    const T* a = context.address<T>(0);
    const T* b = context.address<T>(1);
    T* out = context.address<T>(2);
    for (std::int64_t i = begin; i < end; ++i) out[i] = a[i] + b[i];
  };
  constexpr std::int64_t parallel_size = 1 << 14;
  size < parallel_size ? add_range(0, size) : context.pool.parallel_ranges(size, add_range);
}

bool emit_cpu(const AddProblem& problem) {
  const auto add = problem.a.dtype() == DType::Float32 ? add_on_cpu<float> : add_on_cpu<std::uint32_t>;
  ops::emit_native<cpu::NativeContext>(
      problem.a.device(), "add", {{problem.a}, {problem.b}, {problem.out, Access::ReadWrite}},
      [add, size = problem.a.size()](const cpu::NativeContext& context) { add(context, size); });
  return true;
}

}  // namespace

Tensor add(const Tensor& a, const Tensor& b, const std::optional<Tensor>& out) {
  const Device device = a.device();
  const ops::Checks checks("add", device);
  if (a.dtype() != DType::Float32 && a.dtype() != DType::Int32) {
    checks.refuse(fmt::format("'a' must be float32 or int32, but it is {}", name_of(a.dtype())));
  }
  checks.dense(a, "a", a.dtype());
  checks.dense(b, "b", a.dtype(), a.shape());
  const std::uint32_t size = checks.extent(a.size(), "the number of elements");
  const AddProblem problem{a, b, checks.output(out, a.shape(), a.dtype())};
  if (ops::overlap_of(problem.out, a) == ops::Overlap::Partial ||
      ops::overlap_of(problem.out, b) == ops::Overlap::Partial) {
    checks.refuse("'out' may be an input, but it must not overlap one partly");
  }

  if (size > 0 && !ops::emit_tuned(device, problem, {{backend::Kind::Cpu, emit_cpu}})) {
    tensor::emit_dispatch(ops::built_in(device, "elementwise/add.metal", fmt::format("add_{}", name_of(a.dtype()))),
                          {a, b, problem.out}, {.threads = {size}});
  }
  return problem.out;
}

}  // namespace anymetal
