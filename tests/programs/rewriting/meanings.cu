// A kernel computes the same whichever copy of it runs, however it reaches its helpers, and
// whatever it asks about its own text.
// expect: split
#include "check.h"

__device__ unsigned place() { return PLACE; }

struct Policy {
  static constexpr auto helper = place;
};
__global__ void by_constant_pointer(unsigned* out) { out[SLOT] = (place() + Policy::helper()) / 2; }

__global__ void by_dereference(unsigned* out) { out[SLOT] = (place() + (*Policy::helper)()) / 2; }

template <unsigned (*Helper)()>
__device__ unsigned invoke() {
  return Helper();
}
__global__ void by_template_argument(unsigned* out) { out[SLOT] = (place() + invoke<place>()) / 2; }

__device__ unsigned labelled() asm("_Z5placev");
__global__ void by_assembler_name(unsigned* out) { out[SLOT] = (place() + labelled()) / 2; }

// Only the IR shows that this is the helper too.
extern "C" __device__ unsigned _Z5placev();
__global__ void by_symbol(unsigned* out) { out[SLOT] = (place() + _Z5placev()) / 2; }

__device__ void finish(unsigned** out) { (*out)[SLOT] = PLACE; }
__global__ void by_cleanup(unsigned* out) {
  __attribute__((cleanup(finish))) unsigned* last = out;
  if (!out) finish(&last);
}

__host__ __device__ constexpr unsigned length(const char* text) {
  unsigned size = 0;
  while (text[size]) ++size;
  return size;
}
__device__ constexpr unsigned caller(unsigned size = length(__builtin_FUNCTION())) { return size; }
template <class T>
__host__ __device__ constexpr unsigned signature() {
  return sizeof(__PRETTY_FUNCTION__);
}

template <class T>
__global__ void pretty(unsigned* out) {
  out[SLOT] = PLACE + sizeof(__PRETTY_FUNCTION__);
}
__global__ void builtin(unsigned* out) { out[SLOT] = PLACE + caller(); }
__global__ void in_lambda(unsigned* out) { out[SLOT] = PLACE + [] { return sizeof(__func__); }(); }
__global__ void column(unsigned* out) { out[SLOT] = PLACE + __builtin_COLUMN(); }
__device__ unsigned named_helper() { return PLACE + caller(); }
__global__ void in_helper(unsigned* out) { out[SLOT] = named_helper(); }
__global__ void local_type(unsigned* out) { const auto lambda = [] {};
  out[SLOT] = PLACE + signature<decltype(lambda)>() - sizeof(__FILE__);
}
__global__ void own_type(unsigned* out) { out[SLOT] = PLACE + sizeof(blockIdx) - sizeof(threadIdx); }

__global__ void packs(unsigned* out) {
  struct Pair {
    char small;
    int large;
  };
  out[SLOT] = PLACE + sizeof(Pair);
#pragma pack(push, 1)
}
#pragma pack(pop)

#define LEVEL 1
#pragma push_macro("LEVEL")
#undef LEVEL
#define LEVEL 2
__global__ void pops(unsigned* out) {
  out[SLOT] = PLACE + LEVEL;
#pragma pop_macro("LEVEL")
}

#define CHECK_STAMP(stamp, ...)                                                                    \
  check(#__VA_ARGS__, [](unsigned* out) { __VA_ARGS__<<<blocks, threads>>>(out); }, stamp)

int main() {
  CHECK(by_constant_pointer);
  CHECK(by_dereference);
  CHECK(by_template_argument);
  CHECK(by_assembler_name);
  CHECK(by_symbol);
  CHECK(by_cleanup);
  CHECK_STAMP(sizeof("void pretty(unsigned int *) [T = float]"), pretty<float>);
  CHECK_STAMP(length("builtin"), builtin);
  CHECK_STAMP(sizeof("operator()"), in_lambda);
  CHECK_STAMP(61, column);
  CHECK_STAMP(length("named_helper"), in_helper);
  CHECK_STAMP(sizeof("unsigned int signature() [T = const (lambda at :00:65)]") - 1, local_type);
  CHECK(own_type);
  CHECK_STAMP(8, packs);
  CHECK_STAMP(2, pops);
  std::puts("PASS");
}
