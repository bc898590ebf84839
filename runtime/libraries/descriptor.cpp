#include "runtime/libraries/descriptor.h"

#include <mekong/footprint.h>
#include <mekong/image_bundle.h>

#include <fatbinary_section.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the compilers chose these names.
extern "C" {
void** __cudaRegisterFatBinary(void* wrapper);
void __cudaRegisterFunction(void** image, const char* host_function, char*, const char* name, int,
                            uint3*, uint3*, dim3*, dim3*, int*);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace mekong::libraries {
namespace {

/// No thread ever runs, but costs go by how many there are.
constexpr unsigned threads_per_block = 1024;

void** image() {
  static struct {
    ImageBundle header{ImageBundle::expected_magic, ImageBundle::current_version, 0,
                       sizeof(ImageBundle), library_image_mark.size()};
    char mark[library_image_mark.size()]{};
  } bundle;
  static void** const registered = [] {
    std::ranges::copy(library_image_mark, bundle.mark);
    __fatBinC_Wrapper_t wrapper{.data = reinterpret_cast<const unsigned long long*>(&bundle)};
    return __cudaRegisterFatBinary(&wrapper);
  }();
  return registered;
}

void register_function(const char& address, const std::string& name) {
  __cudaRegisterFunction(image(), &address, nullptr, name.c_str(), 0, nullptr, nullptr, nullptr,
                         nullptr, nullptr);
}

} // namespace

const void* allocation_of(const void* pointer) {
  const void* start = nullptr;
  mekongAllocationOf(pointer, &start);
  return start;
}

bool is_spread(const void* pointer) {
  unsigned devices = 1;
  mekongSpreadOf(pointer, &devices);
  return devices > 1;
}

bool is_captured(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &capture);
  return capture != cudaStreamCaptureStatusNone;
}

bool is_left_to_library(cudaStream_t stream) {
  return setting() == Setting::one_gpu && !is_captured(stream);
}

void Touches::add(unsigned access, bool certain, Elements elements) {
  const Index element_bytes = types_[access / 2].element_bytes;
  for (Repeat& repeat : elements.repeats) {
    if (repeat.count <= 0) return;
    repeat.stride *= element_bytes;
  }
  sink_.touch(access, certain, elements.first * element_bytes, elements.repeats.data(),
              elements.repeats.size());
}

std::vector<Range> Touches::values_read(unsigned array, Range possible) {
  Footprint footprint(query_, sink_, 2 * types_.size());
  const Index lowest =
      std::max<Index>(possible.first, footprint.lowest_read(2 * array, possible.first));
  const Index end = possible.first + possible.count;
  const Index highest = std::min<Index>(end - 1, footprint.highest_read(2 * array, end));
  std::vector<Range> runs;
  for (unsigned run = 0; footprint.has_run(2 * array, run); ++run) {
    const Index first = std::max<Index>(lowest, footprint.first_of_run(2 * array, lowest, run));
    const Index last = std::min<Index>(highest, footprint.last_of_run(2 * array, highest, run));
    if (first <= last) runs.push_back({first, last - first + 1});
  }
  return runs;
}

Registration::Registration(const char* name, std::span<const char* const> arrays,
                           std::span<const ArrayType> types, unsigned call_bytes,
                           void (*footprint)(const FootprintQuery&, FootprintSink&),
                           double (*work)(const FootprintQuery&))
    : parameter_sizes_{call_bytes, LibraryKernel::scalar_bytes} {
  const auto count = static_cast<unsigned>(arrays.size());
  for (unsigned array = 0; array < count; ++array) {
    buffers_[array] = {arrays[array], nullptr, 0, array * unsigned{sizeof(void*)}};
    const auto [bytes, number, update] = types[array];
    accesses_[2 * array] = {array, AccessKind::read, bytes, bytes, number, name, 0};
    accesses_[2 * array + 1] = {array, update, bytes, bytes, number, name, 0};
  }
  model_ = {.version = abi_version,
            .name = name,
            .kernel = &kernel_,
            .device_name = name,
            .placement = Placement::split,
            .parameter_sizes = parameter_sizes_,
            .parameter_count = 2,
            .buffers = buffers_,
            .buffer_count = count,
            .accesses = accesses_,
            .access_count = 2 * count,
            .footprint = footprint,
            .inert_parameters = 0b10,
            .work = work,
            .file = name};
  // The twin comes first, so that nobody takes it for a kernel without a model meanwhile.
  mekongRegisterTwin(&kernel_, &twin_, TwinGrid::own_blocks);
  mekongRegisterModels(&model_, 1);
  register_function(twin_, std::string(name).append(library_twin_suffix));
  register_function(kernel_, name);
}

cudaError_t Registration::launch(void* call, void* scalars, const Grid& grid,
                                 cudaStream_t stream) const {
  void* arguments[] = {call, scalars};
  return cudaLaunchKernel(&kernel_, {grid[0], grid[1], grid[2]}, threads_per_block, arguments, 0,
                          stream);
}

} // namespace mekong::libraries
