#include "backend/cpu/cpu_backend.h"
#include "ops/common/tuned.h"
#include "ops/sample/sample.h"

namespace anymetal::ops {

bool emit_cpu_sample(const SampleProblem& problem) {
  emit_native<cpu::NativeContext>(
      problem.out.device(), "sample", {{problem.logits}, {problem.uniform}, {problem.out, Access::ReadWrite}},
      [rows = problem.out.size(), arguments = problem.arguments](const cpu::NativeContext& context) {
        context.pool.parallel_ranges(rows, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin; row < end; ++row) {
            context.address<std::int32_t>(2)[row] = sample_row(context.address<float>(0) + row * arguments.length,
                                                               context.address<float>(1)[row], arguments);
          }
        });
      });
  return true;
}

}  // namespace anymetal::ops
