#include "backend/cuda/blas.h"

#include <map>

#include "backend/cuda/blas_api.h"
#include "backend/cuda/toolkit.h"
#include "support/fail.h"

namespace anymetal::cuda {
namespace {

lt::Api load() {
  const SharedLibrary library = load_toolkit_library("cuBLASLt", "cublasLt");
  lt::Api functions{};
  library.load(functions.status_text, "cublasLtGetStatusString");
  library.load(functions.create, "cublasLtCreate");
  library.load(functions.destroy, "cublasLtDestroy");
  library.load(functions.operation_create, "cublasLtMatmulDescCreate");
  library.load(functions.operation_destroy, "cublasLtMatmulDescDestroy");
  library.load(functions.operation_set, "cublasLtMatmulDescSetAttribute");
  library.load(functions.layout_create, "cublasLtMatrixLayoutCreate");
  library.load(functions.layout_destroy, "cublasLtMatrixLayoutDestroy");
  library.load(functions.layout_set, "cublasLtMatrixLayoutSetAttribute");
  library.load(functions.preference_create, "cublasLtMatmulPreferenceCreate");
  library.load(functions.preference_destroy, "cublasLtMatmulPreferenceDestroy");
  library.load(functions.preference_set, "cublasLtMatmulPreferenceSetAttribute");
  library.load(functions.heuristic, "cublasLtMatmulAlgoGetHeuristic");
  library.load(functions.matmul, "cublasLtMatmul");
  return functions;
}

const lt::Api& blas_api() {
  static const lt::Api functions = load();
  return functions;
}

void check_blas(int status) {
  if (status != 0) fail<DeviceError>("cuBLASLt failed: {}", blas_api().status_text(status));
}

template <class Object>
using BlasOwned = std::unique_ptr<Object, int (*)(Object*)>;

template <class Object, class Create, class... Args>
BlasOwned<Object> create(int (*destroy)(Object*), Create make, Args... args) {
  Object* object = nullptr;
  check_blas(make(&object, args...));
  return {object, destroy};
}

template <class Object, class T>
void set(int (*setter)(Object*, int, const void*, std::size_t), const BlasOwned<Object>& object, int attribute,
         T value) {
  check_blas(setter(object.get(), attribute, &value, sizeof(value)));
}

/// cuBLASLt is column-major, so a row-major [rows, columns] matrix is its [columns, rows].
BlasOwned<lt::Layout> describe(const MatrixLayout& matrix, std::int64_t batch, std::uint64_t rows,
                               std::uint64_t columns, DType dtype) {
  const lt::Api& lib = blas_api();
  const int half_type = dtype == DType::Float16 ? lt::type_float16 : lt::type_bfloat16;
  if (matrix.is_transposed) std::swap(rows, columns);
  auto layout = create(lib.layout_destroy, lib.layout_create, dtype == DType::Float32 ? lt::type_float32 : half_type,
                       columns, rows, matrix.leading);
  set(lib.layout_set, layout, lt::layout_batch_count, static_cast<std::int32_t>(batch));
  set(lib.layout_set, layout, lt::layout_batch_stride, matrix.batch_stride);
  return layout;
}

/// In cuBLASLt's terms it computes `out.T = b.T @ a.T`, so our `b` is its first operand.
struct Plan {
  BlasOwned<lt::Operation> operation;
  BlasOwned<lt::Layout> a;
  BlasOwned<lt::Layout> b;
  BlasOwned<lt::Layout> out;
  lt::Heuristic choice{};

  Plan(lt::Handle* handle, const Matmul& matmul)
      : operation(
            create(blas_api().operation_destroy, blas_api().operation_create, lt::compute_float32, lt::type_float32)),
        a(describe(matmul.a, matmul.batch, matmul.rows, matmul.depth, matmul.input_dtype)),
        b(describe(matmul.b, matmul.batch, matmul.depth, matmul.columns, matmul.input_dtype)),
        out(describe(matmul.out, matmul.batch, matmul.rows, matmul.columns, matmul.result_dtype)) {
    const lt::Api& lib = blas_api();
    if (matmul.b.is_transposed) set(lib.operation_set, operation, lt::attribute_transpose_a, lt::transposed);
    if (matmul.a.is_transposed) set(lib.operation_set, operation, lt::attribute_transpose_b, lt::transposed);
    const auto preference = create(lib.preference_destroy, lib.preference_create);
    set(lib.preference_set, preference, lt::preference_max_workspace, std::uint64_t{matmul.workspace_bytes});
    // Other schemes keep partial sums in the type of the result.
    if (matmul.result_dtype != DType::Float32) {
      set(lib.preference_set, preference, lt::preference_reduction_schemes, lt::reduce_in_compute_type);
    }
    set(lib.preference_set, preference, lt::preference_alignment_a, matmul.b.alignment);
    set(lib.preference_set, preference, lt::preference_alignment_b, matmul.a.alignment);
    set(lib.preference_set, preference, lt::preference_alignment_c, matmul.out.alignment);
    set(lib.preference_set, preference, lt::preference_alignment_d, matmul.out.alignment);
    int found = 0;
    check_blas(lib.heuristic(handle, operation.get(), b.get(), a.get(), out.get(), out.get(), preference.get(), 1,
                             &choice, &found));
    if (found == 0) {
      fail<DeviceError>("cuBLASLt has no {} kernel for [{}, {}] x [{}, {}]; ANYMETAL_TUNED=off avoids it",
                        name_of(matmul.input_dtype), matmul.rows, matmul.depth, matmul.depth, matmul.columns);
    }
  }
};

}  // namespace

struct Blas::State {
  BlasOwned<lt::Handle> handle = create(blas_api().destroy, blas_api().create);
  std::map<Matmul, Plan> plans;
};

bool Blas::available() {
  static const bool loaded = [] {
    try {
      blas_api();
      return true;
    } catch (const DeviceError&) {
      return false;
    }
  }();
  return loaded;
}

Blas::Blas() = default;
Blas::~Blas() = default;

void Blas::run(const Matmul& matmul, float scale, const void* a, const void* b, void* out, void* workspace,
               StreamObject* stream) {
  const std::lock_guard lock(mutex_);
  if (!state_) state_ = std::make_unique<State>();
  // Every prompt length is a new shape. A plan takes only microseconds to make, so a full cache just starts over.
  constexpr std::size_t max_plans = 256;
  if (state_->plans.size() >= max_plans) state_->plans.clear();
  const Plan& plan = state_->plans.try_emplace(matmul, state_->handle.get(), matmul).first->second;

  const float zero = 0;
  check_blas(blas_api().matmul(state_->handle.get(), plan.operation.get(), &scale, b, plan.b.get(), a, plan.a.get(),
                               &zero, out, plan.out.get(), out, plan.out.get(), &plan.choice.algorithm, workspace,
                               matmul.workspace_bytes, stream));
}

}  // namespace anymetal::cuda
