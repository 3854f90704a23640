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

/// cuBLASLt is column-major, so a row-major [rows, columns] matrix is its [columns, rows].
BlasOwned<lt::Layout> row_major(std::int64_t rows, std::int64_t columns, DType dtype) {
  const int half_type = dtype == DType::Float16 ? lt::type_float16 : lt::type_bfloat16;
  return create(blas_api().layout_destroy, blas_api().layout_create,
                dtype == DType::Float32 ? lt::type_float32 : half_type, static_cast<std::uint64_t>(columns),
                static_cast<std::uint64_t>(rows), columns);
}

struct Plan {
  BlasOwned<lt::Operation> operation;
  BlasOwned<lt::Layout> weights;
  BlasOwned<lt::Layout> activations;
  BlasOwned<lt::Layout> result;
  lt::Heuristic choice{};

  Plan(lt::Handle* handle, const Matmul& matmul)
      : operation(
            create(blas_api().operation_destroy, blas_api().operation_create, lt::compute_float32, lt::type_float32)),
        weights(row_major(matmul.rows, matmul.columns, matmul.dtype)),
        activations(row_major(matmul.tokens, matmul.columns, matmul.dtype)),
        result(row_major(matmul.tokens, matmul.rows, DType::Float32)) {
    const lt::Api& lib = blas_api();
    check_blas(lib.operation_set(operation.get(), lt::attribute_transpose_a, &lt::transposed, sizeof(lt::transposed)));
    const auto preference = create(lib.preference_destroy, lib.preference_create);
    const std::uint64_t workspace = Blas::workspace_bytes;
    check_blas(lib.preference_set(preference.get(), lt::preference_max_workspace, &workspace, sizeof(workspace)));
    int found = 0;
    check_blas(lib.heuristic(handle, operation.get(), weights.get(), activations.get(), result.get(), result.get(),
                             preference.get(), 1, &choice, &found));
    if (found == 0) {
      fail<DeviceError>("cuBLASLt has no {} kernel for [{}, {}] x [{}, {}]", name_of(matmul.dtype), matmul.tokens,
                        matmul.columns, matmul.columns, matmul.rows);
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

void Blas::run(const Matmul& matmul, const void* activations, const void* weights, float* result, void* workspace,
               StreamObject* stream) {
  const std::lock_guard lock(mutex_);
  if (!state_) state_ = std::make_unique<State>();
  // Every prompt length is a new shape. A plan takes only microseconds to make, so a full cache just starts over.
  constexpr std::size_t max_plans = 256;
  if (state_->plans.size() >= max_plans) state_->plans.clear();
  const Plan& plan = state_->plans.try_emplace(matmul, state_->handle.get(), matmul).first->second;

  const float one = 1;
  const float zero = 0;
  check_blas(blas_api().matmul(state_->handle.get(), plan.operation.get(), &one, weights, plan.weights.get(),
                               activations, plan.activations.get(), &zero, result, plan.result.get(), result,
                               plan.result.get(), &plan.choice.algorithm, workspace, workspace_bytes, stream));
}

}  // namespace anymetal::cuda
