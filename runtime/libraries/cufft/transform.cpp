#include "runtime/libraries/cufft/transform.h"

#include "runtime/libraries/cufft/line_transform.h"
#include "runtime/libraries/handle_table.h"

#include <climits>
#include <cmath>
#include <list>
#include <numeric>
#include <utility>

MEKONG_DESCRIPTOR(cufftExecSingle, mekong::libraries::Transform<float>);
MEKONG_DESCRIPTOR(cufftExecDouble, mekong::libraries::Transform<double>);

namespace mekong::libraries {
namespace {

/// Transforms the lines of a dense array along one axis, whose elements are `stride` apart.
void transform_lines(std::vector<Complex>& values, Index length, Index stride,
                     LineTransform& plan) {
  if (length == 1) return;
  for (Index outer = 0; outer < std::ssize(values); outer += length * stride)
    for (Index first = outer; first < outer + stride; ++first) plan.apply(&values[first], stride);
}

/// Calls `visit` with the offset of each element of one transform, and with its index in a dense
/// array whose rows are `width` long.
template <class Visit>
void for_each_element(const Elements& elements, Index transform, Index width, Visit visit) {
  const auto [halves, x, y, z, batch] = elements.repeats;
  for (Index k = 0; k < z.count; ++k)
    for (Index j = 0; j < y.count; ++j)
      for (Index i = 0; i < x.count; ++i)
        visit(elements.first + transform * batch.stride + k * z.stride + j * y.stride +
                  i * x.stride,
              (k * y.count + j) * width + i);
}

struct PartPlan {
  FftShape shape;
  int batch;
  cufftHandle handle;
};

/// A plan for this stream of the driver. Each has a workspace, so only the latest few are kept.
cufftResult plan_for(cudaStream_t stream, FftShape shape, int batch, cufftHandle& plan) {
  constexpr std::size_t max_plans = 8;
  auto& plans = own_of<std::list<PartPlan>>(stream);
  const auto known = std::ranges::find_if(
      plans, [&](const PartPlan& other) { return other.shape == shape && other.batch == batch; });
  if (known != plans.end()) {
    plans.splice(plans.begin(), plans, known);
    plan = known->handle;
    return CUFFT_SUCCESS;
  }
  if (plans.size() == max_plans) {
    // Freeing its workspace waits for the work that uses it.
    cufftDestroy(plans.back().handle);
    plans.pop_back();
  }
  FftShape::Layout &in = shape.input, &out = shape.output;
  const cufftResult status =
      cufftPlanMany(&plan, shape.rank, shape.sizes, shape.is_packed ? nullptr : in.embedding,
                    in.stride, in.distance, shape.is_packed ? nullptr : out.embedding, out.stride,
                    out.distance, shape.type, batch);
  if (status != CUFFT_SUCCESS) return status;
  plans.push_front({shape, batch, plan});
  return cufftSetStream(plan, stream);
}

} // namespace

template <class T>
Elements Transform<T>::part(unsigned array, const Partition& blocks) const {
  const bool is_real = array == input ? shape.has_real_input() : shape.has_real_output();
  const bool is_halved = !is_real && (shape.has_real_input() || shape.has_real_output());
  const FftShape::Layout& layout = array == input ? shape.input : shape.output;
  const Index halves = is_real ? 1 : 2;
  Elements elements;
  elements.repeats[0] = {halves, 1};
  Index stride = halves * (shape.is_packed ? 1 : layout.stride);
  for (int axis = 0; axis < shape.rank; ++axis) {
    const int given = shape.rank - 1 - axis;
    const Index size = shape.sizes[given], half = size / 2 + 1;
    const Index count = axis == 0 && is_halved ? half : size;
    elements.repeats[1 + axis] = {count, stride};
    // In place, a row of real numbers is padded to the length of its transform.
    const Index packed = axis == 0 && is_real && is_in_place ? 2 * half : count;
    stride *= shape.is_packed ? packed : layout.embedding[given];
  }
  const Range transforms = batch.of(blocks, 0);
  const Index distance = shape.is_packed ? stride : halves * layout.distance;
  elements.first = transforms.first * distance;
  elements.repeats[4] = {transforms.count, distance};
  return elements;
}

template <class T>
void Transform<T>::touch(const Partition& blocks, Touches& touches) const {
  // cuFFT may use the input as a workspace, if the output is real or the layout was given.
  if (shape.has_real_output() || (shape.has_real_input() && !shape.is_packed))
    touches.updates(input, part(input, blocks));
  else
    touches.reads(input, part(input, blocks));
  touches.overwrites(output, part(output, blocks));
}

template <class T>
double Transform<T>::work(const Partition& blocks) const {
  double points = 1;
  for (int axis = 0; axis < shape.rank; ++axis) points *= shape.sizes[axis];
  constexpr double operations_per_butterfly_end = 3;
  return operations_per_butterfly_end * points * std::log2(points + 1) * batch.of(blocks, 0).count;
}

template <class T>
void Transform<T>::run_on_cpu(const Partition& blocks) const {
  const Elements from = part(input, blocks), to = part(output, blocks);
  const Index width = shape.sizes[shape.rank - 1], rows = from.repeats[2].count,
              slices = from.repeats[3].count;
  const bool is_inverse = direction == CUFFT_INVERSE;
  LineTransform along_x(width, is_inverse), along_y(rows, is_inverse), along_z(slices, is_inverse);
  const T* const source = static_cast<const T*>(arrays[input]);
  T* const target = static_cast<T*>(arrays[output]);
  std::vector<Complex> values(width * rows * slices);
  for (Index transform = 0; transform < batch.of(blocks, 0).count; ++transform) {
    for_each_element(from, transform, width, [&](Index at, Index dense) {
      values[dense] = {source[at], shape.has_real_input() ? 0 : source[at + 1]};
    });
    transform_lines(values, slices, width * rows, along_z);
    transform_lines(values, rows, width, along_y);
    // Each row of a real result has a spectrum that mirrors its first half.
    for (Index row = 0; shape.has_real_output() && row < std::ssize(values); row += width)
      for (Index i = width / 2 + 1; i < width; ++i)
        values[row + i] = std::conj(values[row + width - i]);
    transform_lines(values, width, 1, along_x);
    for_each_element(to, transform, width, [&](Index at, Index dense) {
      target[at] = static_cast<T>(values[dense].real());
      if (!shape.has_real_output()) target[at + 1] = static_cast<T>(values[dense].imag());
    });
  }
}

template <class T>
int Transform<T>::run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
  cufftHandle plan = 0;
  if (const cufftResult status = plan_for(stream, shape, batch.of(blocks, 0).count, plan))
    return status;
  T* const from = static_cast<T*>(arrays[input]) + part(input, blocks).first;
  T* const to = static_cast<T*>(arrays[output]) + part(output, blocks).first;
  using Pair = std::conditional_t<std::is_same_v<T, float>, cufftComplex, cufftDoubleComplex>;
  auto *const pairs_from = reinterpret_cast<Pair*>(from), *const pairs_to =
                                                              reinterpret_cast<Pair*>(to);
  if (shape.has_real_input()) return for_type<T>(cufftExecR2C, cufftExecD2Z)(plan, from, pairs_to);
  if (shape.has_real_output()) return for_type<T>(cufftExecC2R, cufftExecZ2D)(plan, pairs_from, to);
  return for_type<T>(cufftExecC2C, cufftExecZ2Z)(plan, pairs_from, pairs_to, direction);
}

namespace {

template <class T>
cudaError_t launch_batch(const FftShape& shape, int batch, void* input, void* output, int direction,
                         cudaStream_t stream) {
  // cuFFT wants real data aligned like complex data, so parts begin at even transforms.
  return launch(Transform<T>{{input, output}, {batch, 2}, shape, direction, input == output},
                stream);
}

/// One transform as two batches: of its slabs, and of the lines across them. Between the two, the
/// devices exchange their data once.
struct Slabs {
  FftShape within, across;
  int line_count;
};

/// Nothing if it is small, or if the lines do not begin at even steps.
template <class T>
std::optional<Slabs> slabs_of(const FftShape& shape) {
  constexpr Index fewest_points = 4096;
  const int last = shape.rank - 1;
  const Index points =
      std::accumulate(shape.sizes, shape.sizes + shape.rank, Index{1}, std::multiplies());
  if (last == 0 || points < fewest_points ||
      *std::min_element(shape.sizes, shape.sizes + shape.rank) < 2)
    return std::nullopt;

  FftShape within = shape;
  within.rank = last;
  const auto drop_first = [](int (&values)[3]) {
    values[0] = std::exchange(values[1], std::exchange(values[2], 0));
  };
  drop_first(within.sizes);
  for (FftShape::Layout* layout : {&within.input, &within.output}) {
    if (shape.is_packed) break;
    drop_first(layout->embedding);
    const Index distance = std::accumulate(layout->embedding, layout->embedding + last,
                                           Index{layout->stride}, std::multiplies());
    if (distance > INT_MAX) return std::nullopt;
    layout->distance = distance;
  }

  // The lines are transformed in place, on the side that is complex.
  const bool is_halved = shape.has_real_input() || shape.has_real_output();
  const Index width = is_halved ? shape.sizes[last] / 2 + 1 : shape.sizes[last];
  const Index lines = width * (last == 2 ? shape.sizes[1] : 1);
  const FftShape::Layout& side = shape.has_real_output() ? within.input : within.output;
  if (lines > INT_MAX || (!shape.is_packed && last == 2 && side.embedding[1] != width))
    return std::nullopt;
  const FftShape::Layout line{
      {shape.sizes[0]}, shape.is_packed ? static_cast<int>(lines) : side.distance, side.stride};
  return Slabs{within,
               {1, {shape.sizes[0]}, for_type<T>(CUFFT_C2C, CUFFT_Z2Z), 0, line, line},
               static_cast<int>(lines)};
}

} // namespace

template <class T>
cudaError_t launch_transform(const FftShape& shape, int batch, void* input, void* output,
                             int direction, cudaStream_t stream) {
  const std::optional<Slabs> slabs =
      batch == 1 && setting() != Setting::one_gpu ? slabs_of<T>(shape) : std::nullopt;
  if (!slabs) return launch_batch<T>(shape, batch, input, output, direction, stream);
  const auto within = [&] {
    return launch_batch<T>(slabs->within, shape.sizes[0], input, output, direction, stream);
  };
  const auto across = [&](void* data) {
    return launch_batch<T>(slabs->across, slabs->line_count, data, data, direction, stream);
  };
  // cuFFT too may overwrite the input of a transform to real numbers.
  if (const cudaError_t error = shape.has_real_output() ? across(input) : within()) return error;
  return shape.has_real_output() ? within() : across(output);
}

template cudaError_t launch_transform<float>(const FftShape&, int, void*, void*, int, cudaStream_t);
template cudaError_t launch_transform<double>(const FftShape&, int, void*, void*, int,
                                              cudaStream_t);

} // namespace mekong::libraries
