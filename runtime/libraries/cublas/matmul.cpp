// cuBLASLt's matmul. Its descriptions of operations and layouts are the real library's, which
// makes and reads them without a GPU.
#include "runtime/libraries/cublas/mixed_product.h"
#include "runtime/libraries/driver_calls.h"
#include "runtime/libraries/handle_table.h"

#include <climits>

using namespace mekong;
using namespace mekong::libraries;

#define MEKONG_REAL_CUBLASLT(function, reach, ...)                                                 \
  call_real<function>(#function, "libcublasLt.so", Reach::reach, CUBLAS_STATUS_NOT_SUPPORTED,      \
                      __VA_ARGS__)

namespace {

/// Zero if this release of the library lacks the attribute.
template <class Value>
Value get(cublasLtMatmulDesc_t description, cublasLtMatmulDescAttributes_t attribute) {
  Value value{};
  cublasLtMatmulDescGetAttribute(description, attribute, static_cast<void*>(&value), sizeof(Value),
                                 nullptr);
  return value;
}

template <class Value>
Value get(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) {
  Value value{};
  cublasLtMatrixLayoutGetAttribute(layout, attribute, &value, sizeof value, nullptr);
  return value;
}

bool is_described(cublasLtMatmulDesc_t operation,
                  std::span<const cublasLtMatrixLayout_t, 4> layouts) {
  constexpr unsigned epilogues[] = {
      CUBLASLT_EPILOGUE_DEFAULT,     CUBLASLT_EPILOGUE_RELU,          CUBLASLT_EPILOGUE_BIAS,
      CUBLASLT_EPILOGUE_RELU_BIAS,   CUBLASLT_EPILOGUE_GELU,          CUBLASLT_EPILOGUE_GELU_BIAS,
      CUBLASLT_EPILOGUE_GELU_AUX,    CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU,
      CUBLASLT_EPILOGUE_DGELU_BGRAD, CUBLASLT_EPILOGUE_BGRADA,        CUBLASLT_EPILOGUE_BGRADB};
  for (const auto scale :
       {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER})
    if (get<void*>(operation, scale)) return false;
  const auto epilogue = get<unsigned>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
  for (const cublasLtMatrixLayout_t layout : layouts)
    if (get<int>(layout, CUBLASLT_MATRIX_LAYOUT_ORDER) > CUBLASLT_ORDER_ROW ||
        get<Index>(layout, CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET) != 0 ||
        get<unsigned>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE) != 0 ||
        get<Index>(layout, CUBLASLT_MATRIX_LAYOUT_LD) > INT_MAX)
      return false;
  const auto type = [&](unsigned array) {
    return get<cudaDataType>(layouts[array], CUBLASLT_MATRIX_LAYOUT_TYPE);
  };
  for (const auto attribute :
       {CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE})
    if (const int given = get<int>(operation, attribute); given != -1 && given != type(3))
      return false;
  const auto arithmetic = static_cast<cublasComputeType_t>(
      get<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE));
  return std::ranges::count(epilogues, epilogue) && type(0) == type(1) && type(2) == type(3) &&
         can_mix(type(0), type(3), arithmetic) &&
         (epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
          get<int>(layouts[3], CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL) &&
         get<cudaDataType>(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE) ==
             scale_type_of(arithmetic) &&
         get<int>(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE) <= CUBLASLT_POINTER_MODE_DEVICE &&
         get<int>(operation, CUBLASLT_MATMUL_DESC_TRANSC) == CUBLAS_OP_N &&
         get<int>(operation, CUBLASLT_MATMUL_DESC_FILL_MODE) == CUBLAS_FILL_MODE_FULL;
}

/// Fills in all but the scalars and the four matrices' addresses. False if the sizes do not agree.
bool describe(cublasLtMatmulDesc_t operation, std::span<const cublasLtMatrixLayout_t, 4> layouts,
              MixedProduct& call) {
  Index sizes[4][2];
  const int count = get<int>(layouts[call.d], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  for (const unsigned array : {call.a, call.b, call.c, call.d}) {
    const cublasLtMatrixLayout_t layout = layouts[array];
    const int copies = get<int>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
    MixedProduct::Matrix& matrix = call.matrices[array];
    matrix = {get<cudaDataType>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
              array <= call.b &&
                  get<int>(operation, array == call.a ? CUBLASLT_MATMUL_DESC_TRANSA
                                                      : CUBLASLT_MATMUL_DESC_TRANSB) != CUBLAS_OP_N,
              get<int>(layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_ROW,
              get<Index>(layout, CUBLASLT_MATRIX_LAYOUT_LD),
              copies > 1 ? get<Index>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) : 0};
    auto& [rows, columns] = sizes[array];
    rows = get<Index>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS);
    columns = get<Index>(layout, CUBLASLT_MATRIX_LAYOUT_COLS);
    if (std::min(rows, columns) < 0 || matrix.pitch < (matrix.is_row_major ? columns : rows) ||
        (copies != count && copies != 1))
      return false;
    if (matrix.is_transposed) std::swap(rows, columns);
  }
  const auto [m, n] = sizes[call.d];
  call.inner = sizes[call.a][1];
  if (sizes[call.a][0] != m || sizes[call.b][1] != n || sizes[call.b][0] != call.inner ||
      sizes[call.c][0] != m || sizes[call.c][1] != n || count < 0)
    return false;

  const unsigned epilogue = call.epilogue = get<unsigned>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE);
  call.arithmetic = static_cast<cublasComputeType_t>(
      get<std::int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE));
  call.pointer_mode = get<cublasPointerMode_t>(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE);
  // The gradient of a bias is a sum along one axis, which must then stay in one piece.
  const bool sums_rows =
      epilogue == CUBLASLT_EPILOGUE_BGRADA || epilogue == CUBLASLT_EPILOGUE_DGELU_BGRAD;
  const bool sums_columns = epilogue == CUBLASLT_EPILOGUE_BGRADB;
  call.rows = {m, 128, sums_columns ? 1 : 65535};
  call.columns = {n, 32, sums_rows ? 1 : 65535};
  call.batch = {count, 1};

  const cudaDataType type = call.matrices[call.d].type;
  if (epilogue & CUBLASLT_EPILOGUE_BIAS || sums_rows || sums_columns) {
    call.arrays[call.bias] = get<void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    call.matrices[call.bias] = {
        .type = type, .stride = get<Index>(operation, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE)};
    if (!call.arrays[call.bias]) return false;
  }
  if (epilogue & (CUBLASLT_EPILOGUE_GELU_AUX & ~CUBLASLT_EPILOGUE_GELU)) {
    call.arrays[call.auxiliary] = get<void*>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER);
    call.matrices[call.auxiliary] = {
        .type = type,
        .pitch = get<Index>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD),
        .stride = get<Index>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE)};
    if (!call.arrays[call.auxiliary] || call.matrices[call.auxiliary].pitch < m) return false;
  }
  return true;
}

template <class Value>
void set(cublasLtMatmulDesc_t description, cublasLtMatmulDescAttributes_t attribute, Value value) {
  cublasLtMatmulDescSetAttribute(description, attribute, static_cast<void*>(&value), sizeof(Value));
}

template <class Value>
void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, Value value) {
  cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value);
}

cublasLtMatmulDescOpaque_t operation_of(const MixedProduct& call, const Partition& blocks) {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatmulDescInit(&operation, call.arithmetic, scale_type_of(call.arithmetic));
  set<int>(&operation, CUBLASLT_MATMUL_DESC_POINTER_MODE, call.pointer_mode);
  set<int>(&operation, CUBLASLT_MATMUL_DESC_TRANSA, call.matrices[call.a].is_transposed);
  set<int>(&operation, CUBLASLT_MATMUL_DESC_TRANSB, call.matrices[call.b].is_transposed);
  set(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE, call.epilogue);
  set(&operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.first(call.bias, blocks));
  set(&operation, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, call.matrices[call.bias].stride);
  set(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, call.first(call.auxiliary, blocks));
  set(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, call.matrices[call.auxiliary].pitch);
  set(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE,
      call.matrices[call.auxiliary].stride);
  return operation;
}

cublasLtMatrixLayoutOpaque_t layout_of(const MixedProduct& call, unsigned array,
                                       const Partition& blocks) {
  const MixedProduct::Matrix& matrix = call.matrices[array];
  const Elements bytes = call.part(array, blocks);
  Index rows = bytes.repeats[0].count / bytes_of(matrix.type), columns = bytes.repeats[1].count;
  if (matrix.is_row_major) std::swap(rows, columns);
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtMatrixLayoutInit(&layout, matrix.type, rows, columns, matrix.pitch);
  set<int>(&layout, CUBLASLT_MATRIX_LAYOUT_ORDER,
           matrix.is_row_major ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL);
  set<int>(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, bytes.repeats[2].count);
  set(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.stride);
  return layout;
}

struct MatmulContext {
  cublasLtHandle_t handle = nullptr;
  Workspace workspace;
};

} // namespace

/// The program's algorithm was chosen for the whole shape, so the library is asked for another.
int mekong::libraries::run_matmul(const MixedProduct& call, const Partition& blocks,
                                  cudaStream_t stream) {
  auto& own = own_of<MatmulContext>(stream);
  if (!own.handle)
    if (const cublasStatus_t status = cublasLtCreate(&own.handle)) return status;
  // NVIDIA recommends this much for its latest GPUs.
  constexpr std::uint64_t wanted_bytes = 32 << 20;
  void* const workspace = own.workspace.at_least(wanted_bytes, stream);
  const std::uint64_t workspace_bytes = workspace ? wanted_bytes : 0;

  cublasLtMatmulDescOpaque_t operation = operation_of(call, blocks);
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatmulPreferenceInit(&preference);
  cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                       &workspace_bytes, sizeof workspace_bytes);
  cublasLtMatrixLayoutOpaque_t layouts[4];
  std::byte* matrices[4];
  for (unsigned array = 0; array < 4; ++array) {
    const unsigned stored = call.arrays[array] || array != call.c ? array : call.d;
    layouts[array] = layout_of(call, stored, blocks);
    matrices[array] = call.first(stored, blocks);
    const std::uint32_t alignment =
        1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(matrices[array]) | 256);
    cublasLtMatmulPreferenceSetAttribute(&preference,
                                         static_cast<cublasLtMatmulPreferenceAttributes_t>(
                                             CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + array),
                                         &alignment, sizeof alignment);
  }
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  if (const cublasStatus_t status =
          cublasLtMatmulAlgoGetHeuristic(own.handle, &operation, &layouts[0], &layouts[1],
                                         &layouts[2], &layouts[3], &preference, 1, &best, &found))
    return status;
  return cublasLtMatmul(own.handle, &operation, call.scalar(call.alpha), matrices[0], &layouts[0],
                        matrices[1], &layouts[1], call.scalar(call.beta), matrices[2], &layouts[2],
                        matrices[3], &layouts[3], found ? &best.algo : nullptr, workspace,
                        workspace_bytes, stream);
}

/// A handle holds nothing that a descriptor needs, and one of cuBLAS's may stand for it.
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  if (has_real_library()) return MEKONG_REAL_CUBLASLT(cublasLtCreate, no_memory, handle);
  if (!handle) return CUBLAS_STATUS_INVALID_VALUE;
  static char identity;
  *handle = reinterpret_cast<cublasLtHandle_t>(&identity);
  return cudaFree(nullptr) == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!InsideLibrary::is_so()) cudaDeviceSynchronize();
  return has_real_library() ? MEKONG_REAL_CUBLASLT(cublasLtDestroy, no_memory, handle)
                            : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  if (has_real_library())
    return MEKONG_REAL_CUBLASLT(cublasLtMatmulAlgoGetHeuristic, no_memory, handle, operation, a, b,
                                c, d, preference, wanted, results, found);
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (!operation || !a || !b || !c || !d || wanted < 1 || !results || !found)
    return CUBLAS_STATUS_INVALID_VALUE;
  // CPU devices have one algorithm. If it cannot do the product, cublasLtMatmul says so by name.
  results[0] = {};
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  const cublasLtMatrixLayout_t layouts[] = {a_layout, b_layout, c_layout ? c_layout : d_layout,
                                            d_layout};
  if (!operation || !alpha || !beta || std::ranges::count(layouts, nullptr))
    return CUBLAS_STATUS_INVALID_VALUE;
  if (InsideLibrary::is_so() || is_left_to_library(stream) || !is_described(operation, layouts))
    return MEKONG_REAL_CUBLASLT(cublasLtMatmul, any_memory, handle, operation, alpha, a, a_layout,
                                b, b_layout, beta, c, c_layout, d, d_layout, algorithm, workspace,
                                workspace_bytes, InsideLibrary::is_so() ? stream : nullptr);

  MixedProduct product{{const_cast<void*>(a), const_cast<void*>(b), const_cast<void*>(c), d}};
  if (!describe(operation, layouts, product)) return CUBLAS_STATUS_INVALID_VALUE;
  if (std::ranges::count(product.grid(), 0U)) return CUBLAS_STATUS_SUCCESS;
  product.set_scalars(alpha, beta);
  return status_of(product.launch_in(stream));
}
