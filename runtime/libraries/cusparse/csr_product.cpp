#include "runtime/libraries/cusparse/csr_product.h"

#include "runtime/libraries/driver_calls.h"
#include "runtime/libraries/handle_table.h"

namespace mekong::libraries {
namespace {

/// to[i] = from[i] - shift for i < count, with integers of `#` bits.
constexpr std::string_view subtraction = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry subtract(.param .u64 to, .param .u64 from, .param .u64 count, .param .u64 shift) {
  .reg .pred %p<1>;
  .reg .b32 %r<3>;
  .reg .b64 %d<6>;
  .reg .b# %v<2>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  cvt.u64.u32 %d0, %r2;
  mad.wide.u32 %d1, %r0, %r1, %d0;
  ld.param.u64 %d2, [count];
  setp.ge.u64 %p0, %d1, %d2;
  @%p0 bra done;
  mul.lo.u64 %d1, %d1, #;
  shr.u64 %d1, %d1, 3;
  ld.param.u64 %d3, [from];
  ld.param.u64 %d4, [to];
  add.u64 %d3, %d3, %d1;
  add.u64 %d4, %d4, %d1;
  ld.param.u# %v1, [shift];
  ld.global.u# %v0, [%d3];
  sub.u# %v0, %v0, %v1;
  st.global.u# [%d4], %v0;
done:
  ret;
})";

/// What the parts in one of the driver's streams use.
struct SparseContext {
  cusparseHandle_t handle = nullptr;
  Workspace offsets, buffer;
  CUfunction subtract[2]{};

  /// cuSPARSE wants row offsets that start at the index base, so a part gets a shifted copy.
  template <class I>
  I* shifted(const I* from, Index count, Index shift, CUstream stream) {
    CUfunction& kernel = subtract[sizeof(I) == 8];
    if (!kernel) {
      std::string code(subtraction);
      for (std::size_t at = 0; (at = code.find('#', at)) != code.npos;)
        code.replace(at, 1, std::to_string(8 * sizeof(I)));
      CUmodule module = nullptr;
      if (!MEKONG_CALL_DRIVER(cuModuleLoadData, 2000, &module, code.c_str()) ||
          !MEKONG_CALL_DRIVER(cuModuleGetFunction, 2000, &kernel, module, "subtract"))
        return nullptr;
    }
    constexpr unsigned threads = 256;
    auto* to = static_cast<I*>(offsets.at_least(count * sizeof(I), stream));
    void* arguments[] = {static_cast<void*>(&to), static_cast<void*>(&from), &count, &shift};
    return to && MEKONG_CALL_DRIVER(cuLaunchKernel, 4000, kernel, (count + threads - 1) / threads,
                                    1, 1, threads, 1, 1, 0, stream, arguments, nullptr)
               ? to
               : nullptr;
  }
};

/// `T` is the type of the values, and `I` that of the indices.
template <class T, class I>
struct CsrProduct : SparseProduct {
  static constexpr ArrayType type_of(unsigned array) {
    return array <= indices ? ArrayType{sizeof(I), NumberKind::signed_integer}
                            : ArrayType{sizeof(T)};
  }
  static constexpr cudaDataType value_type = for_type<T>(CUDA_R_32F, CUDA_R_64F);
  static constexpr cusparseIndexType_t index_type =
      sizeof(I) == 4 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;

  Grid grid() const { return {rows.tiles(), columns.tiles(), 1}; }
  Range rows_of_a(const Partition& blocks) const {
    return is_transposed ? Range{0, a_rows} : rows.of(blocks, 0);
  }
  Range all_rows_of_b() const { return {0, is_transposed ? a_rows : a_columns}; }
  Elements c_part(const Partition& blocks) const {
    return dense_c.part(rows.of(blocks, 0), columns.of(blocks, 1));
  }
  template <class Element>
  Element* array(unsigned which) const {
    return static_cast<Element*>(arrays[which]);
  }
  const T* scalar(unsigned which) const {
    return static_cast<const T*>(arrays[which] ? arrays[which]
                                               : static_cast<const void*>(&scalars[which - alpha]));
  }

  double work(const Partition& blocks) const {
    return (2.0 * entries / std::max<Index>(a_rows, 1) + 1) * rows_of_a(blocks).count *
           columns.of(blocks, 1).count;
  }

  void touch(const Partition& blocks, Touches& touches) const {
    for (const unsigned which : {alpha, beta})
      if (arrays[which]) touches.reads(which, {});
    ignores_old_result ? touches.overwrites(c, c_part(blocks)) : touches.updates(c, c_part(blocks));
    const Range own = rows_of_a(blocks);
    touches.reads(offsets, {own.first, {{own.count + 1, 1}}});
    const std::vector<Range> ends = touches.values_read(offsets, {base, entries + 1});
    if (ends.empty()) return;
    const Index first = ends.front().first, last = ends.back().first + ends.back().count - 1;
    if (first == last) return;
    for (const unsigned which : {indices, values})
      touches.reads(which, {first - base, {{last - first, 1}}});
    if (is_transposed)
      return touches.reads(b, dense_b.part(all_rows_of_b(), columns.of(blocks, 1)));
    for (const Range used : touches.values_read(indices, {base, a_columns}))
      touches.reads(b, dense_b.part({used.first - base, used.count}, columns.of(blocks, 1)));
  }

  static const char* obstacle_on_cpus() { return nullptr; }
  void run_on_cpu(const Partition& blocks) const {
    const Range own = rows_of_a(blocks), results = rows.of(blocks, 0),
                across = columns.of(blocks, 1);
    const T first = *scalar(alpha), second = *scalar(beta);
    const I *const starts = array<I>(offsets), *const column_of = array<I>(indices) - base;
    const T* const value_of = array<T>(values) - base;
    const Index b_step = dense_b.row_step(), c_step = dense_c.row_step();
    const auto scaled = [&](const T& old) { return second == 0 ? 0 : second * old; };
    for (Index j = across.first; j < across.first + across.count; ++j) {
      const T* const x = array<T>(b) + j * dense_b.column_step();
      T* const y = array<T>(c) + j * dense_c.column_step();
      for (Index i = 0; is_transposed && i < results.count; ++i)
        y[i * c_step] = scaled(y[i * c_step]);
      for (Index i = own.first; i < own.first + own.count; ++i) {
        if (is_transposed) {
          for (Index at = starts[i]; at < starts[i + 1]; ++at)
            y[(column_of[at] - base) * c_step] += first * value_of[at] * x[i * b_step];
          continue;
        }
        T sum = 0;
        for (Index at = starts[i]; at < starts[i + 1]; ++at)
          sum += value_of[at] * x[(column_of[at] - base) * b_step];
        y[i * c_step] = first * sum + scaled(y[i * c_step]);
      }
    }
  }

  /// Some rows of A as a matrix of their own. cuSPARSE must be told how many entries they have, so
  /// this waits for the stream unless they are all.
  cusparseStatus_t create_part_of_a(Range own, SparseContext& context, cudaStream_t stream,
                                    cusparseConstSpMatDescr_t& matrix) const {
    const I* starts = array<I>(offsets) + own.first;
    I ends[2] = {static_cast<I>(base), static_cast<I>(entries + base)};
    if (own.count < a_rows) {
      for (const Index end : {0, 1})
        if (!MEKONG_CALL_DRIVER(cuMemcpyDtoHAsync, 3020, &ends[end],
                                reinterpret_cast<CUdeviceptr>(starts + end * own.count), sizeof(I),
                                stream))
          return CUSPARSE_STATUS_EXECUTION_FAILED;
      if (!MEKONG_CALL_DRIVER(cuStreamSynchronize, 2000, stream))
        return CUSPARSE_STATUS_EXECUTION_FAILED;
    }
    const Index skipped = ends[0] - base;
    if (skipped != 0) starts = context.shifted(starts, own.count + 1, skipped, stream);
    if (!starts) return CUSPARSE_STATUS_ALLOC_FAILED;
    return cusparseCreateConstCsr(&matrix, own.count, a_columns, ends[1] - ends[0], starts,
                                  array<I>(indices) + skipped, array<T>(values) + skipped,
                                  index_type, index_type, static_cast<cusparseIndexBase_t>(base),
                                  value_type);
  }

  /// Calls `run` with a workspace of the size that `measure` asks for, and these arguments.
  template <class Measure, class Run, class... Arguments>
  static cusparseStatus_t run_measured(SparseContext& context, cudaStream_t stream, Measure measure,
                                       Run run, Arguments... arguments) {
    std::size_t bytes = 0;
    if (const cusparseStatus_t status = measure(context.handle, arguments..., &bytes))
      return status;
    void* const buffer = context.buffer.at_least(bytes, stream);
    return buffer ? run(context.handle, arguments..., buffer) : CUSPARSE_STATUS_ALLOC_FAILED;
  }

  cusparseStatus_t multiply(cusparseConstSpMatDescr_t matrix, const Partition& blocks,
                            SparseContext& context, cudaStream_t stream) const {
    const auto operation = [](bool transposes) {
      return transposes ? CUSPARSE_OPERATION_TRANSPOSE : CUSPARSE_OPERATION_NON_TRANSPOSE;
    };
    const Index m = rows.of(blocks, 0).count, n = columns.of(blocks, 1).count,
                k = all_rows_of_b().count;
    T* const from = array<T>(b) + dense_b.part(all_rows_of_b(), columns.of(blocks, 1)).first;
    T* const to = array<T>(c) + c_part(blocks).first;
    if (is_vector) {
      cusparseDnVecDescr_t x = nullptr, y = nullptr;
      cusparseCreateDnVec(&x, k, from, value_type);
      cusparseCreateDnVec(&y, m, to, value_type);
      const cusparseStatus_t status =
          run_measured(context, stream, cusparseSpMV_bufferSize, cusparseSpMV,
                       operation(is_transposed), scalar(alpha), matrix, x, scalar(beta), y,
                       value_type, static_cast<cusparseSpMVAlg_t>(algorithm));
      for (const cusparseDnVecDescr_t vector : {x, y}) cusparseDestroyDnVec(vector);
      return status;
    }
    const auto order = [](const Dense& of) {
      return of.is_row_major ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
    };
    cusparseDnMatDescr_t x = nullptr, y = nullptr;
    cusparseCreateDnMat(&x, dense_b.is_transposed ? n : k, dense_b.is_transposed ? k : n,
                        dense_b.pitch, from, value_type, order(dense_b));
    cusparseCreateDnMat(&y, m, n, dense_c.pitch, to, value_type, order(dense_c));
    const cusparseStatus_t status = run_measured(
        context, stream, cusparseSpMM_bufferSize, cusparseSpMM, operation(is_transposed),
        operation(dense_b.is_transposed), scalar(alpha), matrix, x, scalar(beta), y, value_type,
        static_cast<cusparseSpMMAlg_t>(algorithm));
    for (const cusparseDnMatDescr_t dense : {x, y}) cusparseDestroyDnMat(dense);
    return status;
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    auto& context = own_of<SparseContext>(stream);
    cusparseConstSpMatDescr_t matrix = nullptr;
    cusparseStatus_t status =
        context.handle ? CUSPARSE_STATUS_SUCCESS : cusparseCreate(&context.handle);
    if (!status) status = cusparseSetStream(context.handle, stream);
    if (!status)
      status = cusparseSetPointerMode(context.handle, arrays[alpha] ? CUSPARSE_POINTER_MODE_DEVICE
                                                                    : CUSPARSE_POINTER_MODE_HOST);
    if (!status) status = create_part_of_a(rows_of_a(blocks), context, stream, matrix);
    if (!status) status = multiply(matrix, blocks, context, stream);
    if (matrix) cusparseDestroySpMat(matrix);
    return status;
  }
};

} // namespace
} // namespace mekong::libraries

using mekong::libraries::CsrProduct;

MEKONG_DESCRIPTOR(cusparseScsrProduct, CsrProduct<float, std::int32_t>);
MEKONG_DESCRIPTOR(cusparseDcsrProduct, CsrProduct<double, std::int32_t>);
MEKONG_DESCRIPTOR(cusparseScsrProduct_64, CsrProduct<float, std::int64_t>);
MEKONG_DESCRIPTOR(cusparseDcsrProduct_64, CsrProduct<double, std::int64_t>);

cudaError_t mekong::libraries::launch_product(const SparseProduct& product, cudaDataType value_type,
                                              cusparseIndexType_t index_type, cudaStream_t stream) {
  const auto with_values = [&]<class T>(T) {
    return index_type == CUSPARSE_INDEX_32I ? launch(CsrProduct<T, std::int32_t>{product}, stream)
                                            : launch(CsrProduct<T, std::int64_t>{product}, stream);
  };
  return value_type == CUDA_R_32F ? with_values(0.0F) : with_values(0.0);
}
