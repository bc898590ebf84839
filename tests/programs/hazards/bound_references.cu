// Kernels that fetch through texture references, or from texture objects in memory, are split, and
// each launch sees what is bound at the time of its call.
// expect: split
#include "linear_texture.h"

#include <unistd.h>

constexpr int blocks = 64, threads = 64, count = blocks * threads;

texture<int, 1, cudaReadModeElementType> numbers, spare;
static texture<float, 2> picture;
namespace left {
texture<int> twin;
}
namespace {
texture<int> twin;
}

struct Sources {
  int scale;
  cudaTextureObject_t first, second;
};
__device__ cudaTextureObject_t in_variable;
__constant__ Sources in_constant;

__global__ void number(int* data, int first) { data[rank_in_grid()] = first + rank_in_grid(); }
__global__ void mirror(int* out, int skipped) {
  out[rank_in_grid()] = tex1Dfetch(numbers, skipped + count - 1 - rank_in_grid());
}
__global__ void choose(int* out, bool takes_spare) {
  const int i = rank_in_grid();
  out[i] = takes_spare ? tex1Dfetch(spare, i) : tex1Dfetch(numbers, i);
}
__global__ void rows(int* out) {
  out[rank_in_grid()] = tex2D(picture, threadIdx.x + 0.5f, blockIdx.x + 3.5f);
}

__device__ __noinline__ int by_reference(const texture<int>& source, int i) {
  return tex1Dfetch(source, i);
}
__device__ int by_value(texture<int> source, int i) { return tex1Dfetch(source, i); }
template <int Weight>
__global__ void helped(int* out) {
  const int i = rank_in_grid();
  out[i] = Weight * by_reference(left::twin, i) + by_value(twin, count - 1 - i);
}

__global__ void handed(int* out, texture<int> source) {
  out[rank_in_grid()] = tex1Dfetch(source, count - 1 - rank_in_grid());
}

__global__ void mixed(int* out, cudaTextureObject_t given, const Sources* stored, int which) {
  const int i = rank_in_grid();
  out[i] = tex1Dfetch<int>(given, i) + tex1Dfetch(numbers, i) + tex1Dfetch<int>(in_variable, i) +
           in_constant.scale * tex1Dfetch<int>(in_constant.second, i) +
           tex1Dfetch<int>(stored[which].first, count - 1 - i);
}
/// An object in memory is the same number on every device.
__global__ void hand_on(int* out, cudaTextureObject_t* copies) {
  out[rank_in_grid()] = tex1Dfetch<int>(in_variable, rank_in_grid());
  copies[rank_in_grid()] = in_variable;
}
__global__ void adopt(const cudaTextureObject_t* from) { in_variable = *from; }

template <class Wanted>
void check(const char* what, const int* out, Wanted wanted) {
  const std::vector<int> got = download(what, out, count);
  for (int i = 0; i < count; ++i)
    if (got[i] != wanted(i)) {
      std::printf("FAIL %s: element %d is %d, not %d\n", what, i, got[i], int(wanted(i)));
      ++failures;
      return;
    }
}

int* numbered(int first, int copies = 1) {
  int* data = zeroed<int>(copies * count);
  number<<<copies * blocks, threads>>>(data, first);
  return data;
}

void rebind() {
  int *from = numbered(0), *to = zeroed<int>(count);
  for (int step = 0; step < 7; ++step) {
    OK(cudaBindTexture(nullptr, numbers, from, count * sizeof(int)));
    mirror<<<blocks, threads>>>(to, 0);
    std::swap(from, to);
  }
  check("swapped arrays", from, [](int i) { return count - 1 - i; });

  OK(cudaBindTexture(nullptr, numbers, from));
  for (int step = 1; step < 4; ++step) {
    number<<<blocks, threads>>>(from, 100 * step);
    mirror<<<blocks, threads>>>(to, 0);
    check("written under a binding", to, [&](int i) { return 100 * step + count - 1 - i; });
  }

  // The next allocation may take the address of the one that is still bound.
  OK(cudaFree(from));
  OK(cudaBindTexture(nullptr, numbers, numbered(7)));
  mirror<<<blocks, threads>>>(to, 0);
  check("another allocation", to, [](int i) { return 7 + count - 1 - i; });

  size_t offset = 1;
  OK(cudaBindTexture(&offset, numbers, numbered(0, 2) + 1029, count * sizeof(int)));
  mirror<<<blocks, threads>>>(to, offset / sizeof(int));
  check("an offset", to, [](int i) { return 1029 + count - 1 - i; });
}

void leave_unbound() {
  int* const out = zeroed<int>(count);
  OK(cudaBindTexture(nullptr, numbers, numbered(1)));
  choose<<<blocks, threads>>>(out, false);
  check("never bound", out, [](int i) { return 1 + i; });
  OK(cudaBindTexture(nullptr, spare, numbered(2)));
  OK(cudaUnbindTexture(numbers));
  choose<<<blocks, threads>>>(out, true);
  check("unbound", out, [](int i) { return 2 + i; });
}

void sample_rows() {
  std::vector<float> pixels(count);
  int* const out = zeroed<int>(count);
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  constexpr size_t row = threads * sizeof(float);
  cudaArray_t array = nullptr;
  OK(cudaMallocArray(&array, &format, threads, blocks));
  OK(cudaBindTextureToArray(picture, array));
  const auto clamped = [](int i) { return std::min(i / threads + 3, blocks - 1) * threads + i % threads; };
  for (int round = 1; round < 3; ++round) {
    for (int i = 0; i < count; ++i) pixels[i] = round * i;
    OK(cudaMemcpy2DToArray(array, 0, 0, pixels.data(), row, row, blocks, cudaMemcpyHostToDevice));
    rows<<<blocks, threads>>>(out);
    check("an array", out, [&](int i) { return round * clamped(i); });
  }

  void* pitched = nullptr;
  size_t pitch = 0;
  OK(cudaMallocPitch(&pitched, &pitch, row, blocks));
  for (float& pixel : pixels) pixel += 5;
  OK(cudaMemcpy2D(pitched, pitch, pixels.data(), row, row, blocks, cudaMemcpyHostToDevice));
  OK(cudaBindTexture2D(nullptr, picture, pitched, threads, blocks, pitch));
  rows<<<blocks, threads>>>(out);
  check("pitched memory", out, [&](int i) { return 2 * clamped(i) + 5; });
}

void use_helpers() {
  int* const out = zeroed<int>(count);
  OK(cudaBindTexture(nullptr, left::twin, numbered(10)));
  OK(cudaBindTexture(nullptr, twin, numbered(500)));
  helped<2><<<blocks, threads>>>(out);
  check("helpers", out, [](int i) { return 2 * (10 + i) + 500 + count - 1 - i; });
  helped<3><<<blocks, threads>>>(out);
  check("helpers", out, [](int i) { return 3 * (10 + i) + 500 + count - 1 - i; });
  for (const int first : {20, 600}) {
    OK(cudaBindTexture(nullptr, twin, numbered(first)));
    handed<<<blocks, threads>>>(out, twin);
    check("a kernel's argument", out, [&](int i) { return first + count - 1 - i; });
  }
}

void use_objects_in_memory() {
  int* const out = zeroed<int>(count);
  cudaTextureObject_t objects[5];
  for (int i = 0; i < 5; ++i) objects[i] = object_over(numbered(1 << 4 * i), count);
  const Sources sources[2] = {{2, objects[2], objects[3]}, {0, objects[4], 0}};
  Sources* const stored = zeroed<Sources>(2);
  OK(cudaMemcpy(stored, sources, sizeof sources, cudaMemcpyHostToDevice));
  OK(cudaMemcpyToSymbol(in_constant, sources, sizeof(Sources)));
  OK(cudaMemcpyToSymbol(in_variable, &objects[1], sizeof objects[1]));
  OK(cudaBindTexture(nullptr, numbers, numbered(0)));
  for (const int which : {0, 1}) {
    mixed<<<blocks, threads>>>(out, objects[0], stored, which);
    check("objects everywhere", out,
          [&](int i) { return 0x2011 + 5 * i + (which ? 0x10000 : 0x100) + count - 1 - i; });
  }

  cudaTextureObject_t* const copies = zeroed<cudaTextureObject_t>(count);
  for (const int which : {0, 1}) {
    adopt<<<1, 1>>>(&stored[which].first);
    hand_on<<<blocks, threads>>>(out, copies);
    check("set by a kernel", out, [&](int i) { return (which ? 0x10000 : 0x100) + i; });
    for (const cudaTextureObject_t copy : download("copies", copies, count))
      if (copy != sources[which].first) require_success("a copied object", cudaErrorUnknown);
  }
}

void use_streams_and_graphs() {
  constexpr int rounds = 4;
  cudaStream_t stream = nullptr;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  int *ins[rounds], *outs[rounds];
  for (int round = 0; round < rounds; ++round) {
    ins[round] = numbered(round);
    outs[round] = zeroed<int>(count);
  }
  OK(cudaDeviceSynchronize());
  for (int round = 0; round < rounds; ++round) {
    OK(cudaBindTexture(nullptr, numbers, ins[round]));
    // The launch is still waiting when the next binding is made.
    OK(cudaLaunchHostFunc(stream, [](void*) { usleep(20000); }, nullptr));
    mirror<<<blocks, threads, 0, stream>>>(outs[round], 0);
  }
  OK(cudaStreamSynchronize(stream));
  for (int round = 0; round < rounds; ++round)
    check("a stream", outs[round], [&](int i) { return round + count - 1 - i; });

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  mirror<<<blocks, threads, 0, stream>>>(outs[0], 0);
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, 0));
  for (const int first : {30, 40}) {
    number<<<blocks, threads, 0, stream>>>(ins[rounds - 1], first);
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    check("a graph", outs[0], [&](int i) { return first + count - 1 - i; });
  }
}

int main() {
  leave_unbound();
  rebind();
  sample_rows();
  use_helpers();
  use_objects_in_memory();
  use_streams_and_graphs();
  OK(cudaDeviceReset());
  leave_unbound();
  return verdict();
}
