// cuFFT's plans. With a GPU, each is a real one too, for the calls that have no descriptor. Those
// that are made in several steps may get callbacks on the way, and are left to cuFFT there.
#include "runtime/libraries/cufft/transform.h"
#include "runtime/libraries/handle_table.h"

using namespace mekong::libraries;

#define MEKONG_REAL_CUFFT(function, reach, ...)                                                    \
  call_real<function>(#function, "libcufft.so", Reach::reach, CUFFT_NOT_SUPPORTED, __VA_ARGS__)

namespace {

struct Plan {
  FftShape shape{}; ///< Of rank 0 until it is made.
  int batch = 0;
  cudaStream_t stream = nullptr;
};

HandleTable<cufftHandle, Plan>& plans() {
  static auto* const all = new HandleTable<cufftHandle, Plan>;
  return *all;
}

FftShape packed_shape(cufftType type, std::initializer_list<int> sizes) {
  FftShape shape{.rank = static_cast<int>(sizes.size()), .type = type};
  std::ranges::copy(sizes, shape.sizes);
  return shape;
}

FftShape any_shape(int rank, const int* sizes, const int* in_embedding, int in_stride,
                   int in_distance, const int* out_embedding, int out_stride, int out_distance,
                   cufftType type) {
  if (rank < 1 || rank > 3 || !sizes) return {};
  FftShape shape{.rank = rank, .type = type, .is_packed = !in_embedding || !out_embedding};
  std::copy_n(sizes, rank, shape.sizes);
  if (shape.is_packed) return shape;
  shape.input = {.stride = in_stride, .distance = in_distance};
  shape.output = {.stride = out_stride, .distance = out_distance};
  std::copy_n(in_embedding, rank, shape.input.embedding);
  std::copy_n(out_embedding, rank, shape.output.embedding);
  return shape;
}

cufftResult check(const FftShape& shape, int batch) {
  constexpr cufftType types[] = {CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z};
  if (!std::ranges::count(types, shape.type)) return CUFFT_INVALID_TYPE;
  if (shape.rank == 0 || batch < 1 || *std::min_element(shape.sizes, shape.sizes + shape.rank) < 1)
    return CUFFT_INVALID_SIZE;
  return shape.input.stride < 1 || shape.output.stride < 1 ? CUFFT_INVALID_VALUE : CUFFT_SUCCESS;
}

template <class Real>
cufftResult create(cufftHandle* handle, const FftShape& shape, int batch, Real real) {
  if (!handle) return CUFFT_INVALID_VALUE;
  const bool is_real = has_real_library();
  if (const cufftResult status = is_real ? real() : check(shape, batch)) return status;
  if (InsideLibrary::is_so() || check(shape, batch) != CUFFT_SUCCESS) return CUFFT_SUCCESS;
  if (!is_real) *handle = plans().unused_number();
  plans().set(*handle, {shape, batch});
  return CUFFT_SUCCESS;
}

/// For a plan from cufftCreate, where there is no GPU.
cufftResult make(cufftHandle handle, const FftShape& shape, int batch,
                 std::size_t* workspace_bytes) {
  if (const cufftResult status = check(shape, batch)) return status;
  if (workspace_bytes) *workspace_bytes = 0;
  return plans().with(handle, [&](Plan& plan) { plan = {shape, batch, plan.stream}; })
             ? CUFFT_SUCCESS
             : CUFFT_INVALID_PLAN;
}

template <class T, class Real>
cufftResult execute(cufftHandle handle, cufftType type, void* input, void* output, int direction,
                    Real real) {
  Plan plan;
  if (!plans().with(handle, [&](const Plan& found) { plan = found; }))
    return has_real_library() ? real() : CUFFT_INVALID_PLAN;
  if (is_left_to_library(plan.stream)) return real();
  if (plan.shape.rank == 0) return CUFFT_INVALID_PLAN;
  if (plan.shape.type != type || !input || !output || std::abs(direction) != 1)
    return CUFFT_INVALID_VALUE;
  const cudaError_t error =
      launch_transform<T>(plan.shape, plan.batch, input, output, direction, plan.stream);
  return error == cudaSuccess ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
}

} // namespace

cufftResult cufftPlan1d(cufftHandle* plan, int nx, cufftType type, int batch) {
  return create(plan, packed_shape(type, {nx}), batch,
                [&] { return MEKONG_REAL_CUFFT(cufftPlan1d, no_memory, plan, nx, type, batch); });
}

cufftResult cufftPlan2d(cufftHandle* plan, int nx, int ny, cufftType type) {
  return create(plan, packed_shape(type, {nx, ny}), 1,
                [&] { return MEKONG_REAL_CUFFT(cufftPlan2d, no_memory, plan, nx, ny, type); });
}

cufftResult cufftPlan3d(cufftHandle* plan, int nx, int ny, int nz, cufftType type) {
  return create(plan, packed_shape(type, {nx, ny, nz}), 1,
                [&] { return MEKONG_REAL_CUFFT(cufftPlan3d, no_memory, plan, nx, ny, nz, type); });
}

cufftResult cufftPlanMany(cufftHandle* plan, int rank, int* n, int* inembed, int istride, int idist,
                          int* onembed, int ostride, int odist, cufftType type, int batch) {
  return create(plan, any_shape(rank, n, inembed, istride, idist, onembed, ostride, odist, type),
                batch, [&] {
                  return MEKONG_REAL_CUFFT(cufftPlanMany, no_memory, plan, rank, n, inembed,
                                           istride, idist, onembed, ostride, odist, type, batch);
                });
}

cufftResult cufftCreate(cufftHandle* plan) {
  if (has_real_library()) return MEKONG_REAL_CUFFT(cufftCreate, no_memory, plan);
  if (!plan) return CUFFT_INVALID_VALUE;
  *plan = plans().unused_number();
  plans().set(*plan, {});
  return CUFFT_SUCCESS;
}

cufftResult cufftMakePlan1d(cufftHandle plan, int nx, cufftType type, int batch,
                            std::size_t* bytes) {
  return has_real_library()
             ? MEKONG_REAL_CUFFT(cufftMakePlan1d, no_memory, plan, nx, type, batch, bytes)
             : make(plan, packed_shape(type, {nx}), batch, bytes);
}

cufftResult cufftMakePlan2d(cufftHandle plan, int nx, int ny, cufftType type, std::size_t* bytes) {
  return has_real_library()
             ? MEKONG_REAL_CUFFT(cufftMakePlan2d, no_memory, plan, nx, ny, type, bytes)
             : make(plan, packed_shape(type, {nx, ny}), 1, bytes);
}

cufftResult cufftMakePlan3d(cufftHandle plan, int nx, int ny, int nz, cufftType type,
                            std::size_t* bytes) {
  return has_real_library()
             ? MEKONG_REAL_CUFFT(cufftMakePlan3d, no_memory, plan, nx, ny, nz, type, bytes)
             : make(plan, packed_shape(type, {nx, ny, nz}), 1, bytes);
}

cufftResult cufftMakePlanMany(cufftHandle plan, int rank, int* n, int* inembed, int istride,
                              int idist, int* onembed, int ostride, int odist, cufftType type,
                              int batch, std::size_t* bytes) {
  if (has_real_library())
    return MEKONG_REAL_CUFFT(cufftMakePlanMany, no_memory, plan, rank, n, inembed, istride, idist,
                             onembed, ostride, odist, type, batch, bytes);
  return make(plan, any_shape(rank, n, inembed, istride, idist, onembed, ostride, odist, type),
              batch, bytes);
}

/// The real plan stays with the legacy stream, in which calls without a descriptor run.
cufftResult cufftSetStream(cufftHandle plan, cudaStream_t stream) {
  const bool is_known = plans().with(plan, [&](Plan& found) { found.stream = stream; });
  if (!has_real_library()) return is_known ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
  return MEKONG_REAL_CUFFT(cufftSetStream, no_memory, plan,
                           InsideLibrary::is_so() ? stream : nullptr);
}

cufftResult cufftDestroy(cufftHandle plan) {
  const bool is_known = plans().erase(plan);
  if (!has_real_library()) return is_known ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
  // Queued work may still need the plan's workspace.
  if (!InsideLibrary::is_so()) cudaDeviceSynchronize();
  return MEKONG_REAL_CUFFT(cufftDestroy, no_memory, plan);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T and Pair are types.
#define MEKONG_EXECUTIONS(T, Pair, C2C, R2C, C2R)                                                  \
  cufftResult cufftExec##C2C(cufftHandle plan, Pair* from, Pair* to, int direction) {              \
    return execute<T>(plan, CUFFT_##C2C, from, to, direction, [&] {                                \
      return MEKONG_REAL_CUFFT(cufftExec##C2C, any_memory, plan, from, to, direction);             \
    });                                                                                            \
  }                                                                                                \
  cufftResult cufftExec##R2C(cufftHandle plan, T* from, Pair* to) {                                \
    return execute<T>(plan, CUFFT_##R2C, from, to, CUFFT_FORWARD, [&] {                            \
      return MEKONG_REAL_CUFFT(cufftExec##R2C, any_memory, plan, from, to);                        \
    });                                                                                            \
  }                                                                                                \
  cufftResult cufftExec##C2R(cufftHandle plan, Pair* from, T* to) {                                \
    return execute<T>(plan, CUFFT_##C2R, from, to, CUFFT_INVERSE, [&] {                            \
      return MEKONG_REAL_CUFFT(cufftExec##C2R, any_memory, plan, from, to);                        \
    });                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_EXECUTIONS(float, cufftComplex, C2C, R2C, C2R)
MEKONG_EXECUTIONS(double, cufftDoubleComplex, Z2Z, D2Z, Z2D)
