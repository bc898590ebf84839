// What nvcc accepts and stock Clang does not, each in several spellings.
#include "expect.h"

#include <cuda/barrier>
#include <type_traits>

// The built-in variables are values.
template <class Index>
__device__ int flat(Index at, const dim3& size) { return at.x + size.x * (at.y + size.y * at.z); }
__global__ void builtins(int* out) {
  static_assert(std::is_same<decltype(threadIdx), const uint3>::value, "");
  auto block = blockIdx;
  block.x *= blockDim.x * blockDim.y * blockDim.z;
  const uint3* thread = &threadIdx;
  out[block.x + flat(*thread, blockDim)] = flat(threadIdx, blockDim);
}

// Declarations need not agree on the side.
struct Line {
  __host__ __device__ Line(int slope);
  __host__ __device__ ~Line();
  __host__ __device__ int at(int x) const;
  int twice(int x) const;
  int slope;
};
Line::Line(int slope) : slope(slope) {}
Line::~Line() {}
inline int Line::at(int x) const { return slope * x; }
__host__ __device__ int Line::twice(int x) const { return 2 * at(x); }
namespace inner {
__device__ int one();
template <class T> __host__ __device__ T same(T);
template <class T> struct Box { __device__ T get() const; T value; };
} // namespace inner
int inner::one() { return 1; }
template <class T> T inner::same(T value) { return value; }
template <class T> T inner::Box<T>::get() const { return value; }
#ifdef __CUDA_ARCH__
#define PORTABLE __host__ __device__
#else
#define PORTABLE
#endif
PORTABLE inline int square(int x) { return x * x; }
__global__ void sides(int* out) {
  const inner::Box<int> box{square(3)};
  out[rank_in_grid()] = Line(2).twice(rank_in_block()) + inner::one() + inner::same(box.get());
}

// No kernel uses these, so they may call the host.
int on_host() { return 4; }
inline __host__ __device__ int relay() { return on_host(); }
__host__ __device__ int through_relay() { return relay() + on_host(); }

// A template is read when it is instantiated.
struct Late;
template <int Scale> __device__ int scaled(const Late* late) { return Scale * late->value; }
template <class T> struct Reader {
  __device__ T read(const Late& late) const { return late.value; }
  template <int Step> __device__ T step(int i) const { return Step * i; }
};
struct Late { int value; };
template <class T> __device__ int stepped(const Reader<T>* reader, int i) {
  return reader->step<2>(i) + (*reader).step<3>(i);
}
__global__ void templates(int* out) {
  const Late late{7};
  const Reader<int> reader{};
  out[rank_in_grid()] = scaled<2>(&late) + reader.read(late) + stepped(&reader, rank_in_block());
}

#define READ(name, into) asm volatile("mov.u32 %0, %" #name ";" : "=r"(into))
__global__ void assembly(int* out) {
  int lane, sum;
  READ(laneid, lane);
  asm("{ .reg .u32 t;"
      "  mov.u32 t, %laneid; add.u32 t, t, %1;"
      "  mov.u32 %0, %%laneid; add.u32 %0, t, %2; }" : "=r"(sum) : "r"(lane) "r"(5));
  out[rank_in_grid()] = sum;
}

// No constructor runs for shared memory.
struct Cell {
  int value = -1;
};
#define SHARED __shared__
template <class T> __device__ int mirrored() {
  SHARED T first, cells[2][48];
  if (rank_in_block() == 0) first.value = 100;
  cells[rank_in_block() % 2][rank_in_block() / 2].value = rank_in_block();
  __syncthreads();
  return first.value + cells[1 - rank_in_block() % 2][rank_in_block() / 2].value;
}
__global__ void shared(int* out) { out[rank_in_grid()] = mirrored<Cell>(); }

// An extern shared array with a size is one variable, wherever it is declared.
__device__ int from_next_lane() {
  extern __shared__ int passed[96];
  return passed[rank_in_block() ^ 1];
}
__global__ void sized_extern(int* out) {
  __shared__ extern int passed[96];
  passed[rank_in_block()] = 3 * rank_in_block();
  __syncthreads();
  out[rank_in_grid()] = from_next_lane();
}

__global__ void barrier(int* out) {
  __shared__ cuda::barrier<cuda::thread_scope_block> all;
  __shared__ int last;
  if (rank_in_block() == 0) init(&all, blockDim.x);
  __syncthreads();
  if (rank_in_block() == blockDim.x - 1) last = blockDim.x;
  all.arrive_and_wait();
  out[rank_in_grid()] = last;
}

struct Wide {
  long double unused;
  int value;
};
__global__ void layout(int* out, Wide wide) { out[rank_in_grid()] = wide.value; }

int element(void* data, int rows, int columns) {
  int(*first)[rows][columns] = (int(*)[rows][columns])data;
  int(*second)[columns];
  second = reinterpret_cast<int(*)[columns]>(data);
  return first[1][0][1] + second[1][0];
}

#define BLOCK {4, 2}
int main() {
  EXPECT(builtins, return t);
  EXPECT(sides, return 4 * t + 10);
  EXPECT(templates, return 21 + 5 * t);
  EXPECT(assembly, return 2 * (t % 32) + 5);
  EXPECT(shared, return 100 + (t ^ 1));
  EXPECT(sized_extern, return 3 * (t ^ 1));
  expect("barrier", barrier, dim3(64), [](int, int n) { return n; });

  int* out = zeroed<int>(48);
  const unsigned blocks = 6;
  layout<<<{blocks}, BLOCK, {}, {}>>>(out, {0, 9});
  int numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  if (download("layout", out, 48).back() != 9 || through_relay() != 8 || element(numbers, 2, 2) != 7)
    return std::puts("FAIL");
  return verdict();
}
