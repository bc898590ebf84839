// One kernel for each reason not to split. The line that the model must blame ends in the reason.
// Kernels without such a line must be splittable.
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

struct Pair {
  int* data;
  int count;
};

__global__ void tickets(int* out, int* next) {
  out[atomicAdd(next, 1)] = 1; // atomic-result
}
__global__ void exchanges(int* slot) {
  slot[1] = atomicExch(slot, INDEX); // atomic-result
}
__global__ void compares(int* slot) {
  atomicCAS(slot, 0, INDEX); // ordered-atomic
}
__global__ void counts_round(unsigned* slot) {
  atomicInc(slot, 7); // ordered-atomic
}
__device__ void wait_for(volatile int* flag) {
  while (*flag == 0) {} // volatile-access
}
__global__ void spins(int* flag) { wait_for(flag); }
__global__ void polls(int* flag) {
  while (__ldcg(flag) == 0) {} // volatile-access
}
__global__ void fences(int* out) {
  out[INDEX] = 1;
  __threadfence(); // memory-fence
}
__global__ void fences_in_ptx(int* out) {
  asm volatile("{ fence.acq_rel.gpu; }"); // memory-fence
}
__global__ void asks_multiprocessor(int* out) {
  unsigned id = 0;
  asm("mov.u32 %0, %%smid;" : "=r"(id)); // hardware-identity
  out[id] = 1;
}
__global__ void chases(int** rows) { rows[blockIdx.x][threadIdx.x] = 1; }
__global__ void chases_in_shared_memory(int** rows) {
  __shared__ int* row;
  if (threadIdx.x == 0) row = rows[blockIdx.x];
  __syncthreads();
  row[threadIdx.x] = 1; // pointer-from-memory
}
struct Holder {
  int table[4];
  int* data;
};
__global__ void changes_field(int* one, int* other, int n) {
  Holder holder{{}, one};
  for (int i = 0; i < n; ++i) {
    holder.data[holder.table[i & 3]++] = 1; // pointer-from-memory
    holder.data = other;
  }
}
__global__ void casts(unsigned long long address) {
  *reinterpret_cast<int*>(address) = 1; // pointer-from-memory
}
__global__ void links(int** rows, int* data) {
  rows[INDEX] = data + INDEX;
}
__global__ void shows_address(size_t* out, int* data) {
  out[INDEX] = reinterpret_cast<size_t>(data);
}
__global__ void copies_struct(Pair* out, Pair pair) {
  pair.data[INDEX] = 1;
  out[INDEX] = pair;
}
__global__ void allocates(int* out) {
  out[INDEX] = malloc(4) != nullptr; // unknown-call
}
__global__ void calls_pointer(int* out, int (*function)()) { out[INDEX] = function(); }
__global__ void calls_other_file(int* out, int (*function)(double, char)) {
  out[INDEX] = function(1, 'a'); // unknown-call
}
__device__ int divisor(int a, int b) { return b == 0 ? a : divisor(b, a % b); }
__global__ void recurs_on_numbers(int* out) { out[INDEX] = divisor(INDEX, out[INDEX]); }
__device__ int visits;
__device__ int counted(int n) {
  ++visits;
  return n < 2 ? n : counted(n - 1) + counted(n - 2); // unknown-call
}
__global__ void recurs_with_memory(int* out) { out[INDEX] = counted(out[INDEX]); }
__device__ int one() { return 1; }
__global__ void may_call_pointer(int* out, int (*function)()) {
  out[INDEX] = (out[0] ? one : function)(); // unknown-call
}
__device__ int (*replaceable[2])();
__global__ void calls_from_variable(int* out) {
  out[INDEX] = replaceable[INDEX % 2]();
}
__global__ void reduces_in_ptx(unsigned long long address) {
  asm volatile("red.global.add.s32 [%0], 1;" ::"l"(address)); // unknown-ptx
}
__global__ void moves_its_address_in_ptx(int* out) {
  asm volatile("{ add.u64 %0, %0, 64; st.b32 [%0], 1; }" ::"l"(out + INDEX)); // unknown-ptx
}
__global__ void reduces_halves_in_ptx(short* out) {
  asm volatile("red.add.noftz.f16 [%0], %1;" ::"l"(out + INDEX), "h"(out[0])); // ordered-atomic
}
__global__ void fetches(float* out, cudaTextureObject_t texture) {
  out[INDEX] = tex1Dfetch<float>(texture, INDEX);
}
__global__ void fetches_through_table(float* out, const cudaTextureObject_t* textures) {
  out[INDEX] = tex1Dfetch<float>(textures[blockIdx.x], INDEX); // texture-access
}
__global__ void fetches_from_entry(float* out, const cudaTextureObject_t* textures, int entry) {
  out[INDEX] = tex1Dfetch<float>(textures[entry], INDEX);
}
__global__ void fetches_through_shared(float* out) {
  extern __shared__ cudaTextureObject_t shared_textures[];
  out[INDEX] = tex1Dfetch<float>(shared_textures[0], INDEX); // texture-access
}
__global__ void fetches_from_too_many(float* out, const cudaTextureObject_t* all) { // texture-access
#define THREE(at) (FETCH(at) + FETCH(at + 1) + FETCH(at + 2))
#define FETCH(at) tex1Dfetch<float>(all[at], INDEX)
#define NINE(at) (THREE(at) + THREE(at + 3) + THREE(at + 6))
  out[INDEX] = NINE(0) + NINE(9) + NINE(18) + NINE(27);
}
__global__ void shows_texture(float* out, cudaTextureObject_t texture) {
  out[INDEX] = tex1Dfetch<float>(texture, INDEX) + texture; // texture-access
}
__global__ void remembers(int* out) {
  static int calls;
  out[INDEX] = calls;
  calls = 1;
}
#define DEFINE(name)                                                                               \
  namespace name { __global__ void fill(int* out) { out[INDEX] = 1; } }
DEFINE(from_macro)

class Secret {
  int value = 1;
  friend __global__ void befriended(int* out, Secret secret);
};
__global__ void befriended(int* out, Secret secret) { out[INDEX] = secret.value; }
__global__ void counts_text(int* out) { out[INDEX] = __COUNTER__; }
struct Huge {
  int values[8188];
};
struct {
  int value;
} nameless;
template <class T>
__device__ T stored;
__global__ void keeps(int* out) { out[INDEX] = stored<decltype(nameless)>.value; } // unnamed-variable
__global__ void takes_all_room(int* out, Huge huge) { out[INDEX] = huge.values[0]; } // no-twin
#ifdef __CUDA_ARCH__
#define ON_DEVICE 1
#endif
#if ON_DEVICE
__constant__ int device_table[2];
__global__ void sided(int* out) { out[INDEX] = 1; }
#define TABLE device_table
#else
const int host_table[2] = {};
__global__ void sided(int*) {}
#define TABLE host_table
#endif
__global__ void looks_up(int* out) { out[INDEX] = TABLE[out[0]]; }

struct Fields {
  int* of[3];
};
__global__ void walks_fields(Fields fields) {
  for (int f = 0; f < 3; ++f) fields.of[f][INDEX] = f;
}

template <int Depth>
__device__ int tower(int x) {
  if constexpr (Depth == 0) return x * x + 1;
  else return tower<Depth - 1>(tower<Depth - 1>(x));
}
__global__ void enormous(int* out) { out[INDEX] = tower<18>(INDEX); } // too-large

__global__ void within_block(int* out, const int* in, int* total) {
  __shared__ volatile int scratch[32];
  __shared__ int count;
  scratch[threadIdx.x] = __shfl_down_sync(~0U, __ldcg(in + INDEX), 1) + atomicAdd(&count, 1);
  __threadfence_block();
  cooperative_groups::this_thread_block().sync();
  assert(scratch[0] >= 0);
  printf("%d\n", scratch[1]);
  atomicMax(total, scratch[2]);
  out[INDEX] = clock();
}
__global__ void looks_at_pointers(int* out, const int* in, Pair pair) {
  const int* end = in + pair.count;
  pair.data += INDEX;
  if (in && reinterpret_cast<size_t>(in) % 16 == 0) *pair.data = out[end - in];
}
